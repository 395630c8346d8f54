"""Alerts: checking, saving and reading them. Whatever touches one with a webhook needs the right run_code."""

import uuid
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta

from msgspec.structs import replace

from evalog.projections.rollups.measures import Measure
from evalog.projections.visibility import Visibility
from evalog.schemas.api import monitoring as api
from evalog.schemas.errors import ConflictError, InvalidInputError
from evalog.schemas.events.access import Level
from evalog.schemas.events.monitoring import AlertDeleted, AlertSaved, SealedWebhook
from evalog.schemas.names import check_name, now_ms, parse_duration
from evalog.server.access.caller import Caller
from evalog.server.access.delegation import ReadScope, owners_visibility
from evalog.server.access.rights import Rights
from evalog.server.alerts import webhooks
from evalog.server.alerts.catalog import AlertCatalog, AlertEntry
from evalog.server.alerts.conditions import check_threshold, note_on, value_at
from evalog.server.connections.vault import Vault
from evalog.server.dashboards.meter import Meter, is_of_traces
from evalog.server.dashboards.service import tidy
from evalog.server.datasets.catalog import visibility_of
from evalog.server.experiments.catalog import ExperimentCatalog
from evalog.server.wiring import Service
from evalog.streams.catalog.folding import Catalog
from evalog.streams.logs.base import TRACES, Log
from evalog.streams.processors.running import Processors

_MINUTE = timedelta(minutes=1)


def _scope(owner: str | None, settings: api.AlertSettings) -> ReadScope:
    return ReadScope(
        owner=owner,
        experiment=settings.experiment,
        filter=settings.filter,
        measures_datasets=not is_of_traces(settings.metric),
    )


@dataclass
class Alerts(Service):
    _catalog: Catalog
    _log: Log
    _processors: Processors
    _vault: Vault
    _rights: Rights

    def _meter(self, visibility: Visibility) -> Meter:
        return Meter(self._log, self._catalog.state, self._processors.readable(TRACES), visibility)

    def _may_see(self, entry: AlertEntry) -> bool:
        return _scope(entry.owner, entry.info.settings).is_covered_by(self._catalog.state, self._rights)

    def _shown(self, entry: AlertEntry) -> AlertEntry:
        blocked = self._catalog.state[AlertCatalog].why_blocked(entry)
        info = replace(entry.info, blocked=blocked, owner=entry.owner)
        if entry.webhook and entry.history:
            change = entry.undelivered or entry.history[-1]
            info = replace(info, delivery=change.delivery, delivery_error=change.error)
        return entry._replace(info=info)

    def all(self) -> list[api.AlertInfo]:
        return [
            self._shown(entry).info
            for entry in self._catalog.current()[AlertCatalog].all()
            if self._may_see(entry)
        ]

    def find(self, name_or_id: str, level: Level = "read") -> AlertEntry:
        entry = self._catalog.current()[AlertCatalog].find(name_or_id, self._may_see)
        _scope(entry.owner, entry.info.settings).require(self._catalog.state, self._rights, level)
        return self._shown(entry)

    def _to_change(self, alert_id: str) -> AlertEntry | None:
        return (
            self.find(alert_id, "write") if self._catalog.current()[AlertCatalog].with_id(alert_id) else None
        )

    def reading(self, alert_id: str) -> api.AlertReading:
        entry = self.find(alert_id)
        meter = self._meter(owners_visibility(self._catalog.state, entry.owner))
        value, no_data, unpriced_calls = value_at(meter, entry.info.settings, now_ms())
        note = note_on(entry.info.settings, entry.info.firing, no_data, unpriced_calls)
        return api.AlertReading(value=value, note=note, unpriced_calls=unpriced_calls)

    def save(self, caller: Caller, request: api.SaveAlert) -> api.AlertInfo:
        alert_id = request.alert_id or f"al-{uuid.uuid4().hex}"
        old = self._to_change(alert_id)
        webhook = old.webhook if old else None
        if request.webhook or webhook:
            caller.rights.require("run_code")
        check_name(request.name, "the alert's name")
        settings = self._checked(old.owner if old else self._rights.principal, request.settings)
        # An alert that is stored with a threshold out of reach can still be paused or renamed.
        if not (old and old.info.condition == settings.condition):
            check_threshold(self._meter(visibility_of(self._catalog.state, self._rights)), settings)
        if request.webhook is not None:
            webhook = self._sealed(alert_id, request.webhook.strip(), webhook) if request.webhook else None
        event = AlertSaved(
            revision=request.revision + 1,
            name=request.name,
            settings=settings.to_stored().to_json(),
            webhook=webhook,
            name_per_experiment=True,
            alert_id=alert_id,
            time=now_ms(),
            actor=caller.actor,
        )
        return self._shown(self._catalog.submit(event)[AlertCatalog].find(alert_id)).info

    def _sealed(self, alert_id: str, url: str, old: SealedWebhook | None) -> SealedWebhook:
        # Sealing again gives other bytes, which would make a repeated request look like a conflict.
        with suppress(ConflictError):
            if old and webhooks.unseal(self._vault, alert_id, old) == url:
                return old
        return webhooks.seal(self._vault, alert_id, url)

    def _checked(self, owner: str | None, settings: api.AlertSettings) -> api.AlertSettings:
        _scope(owner, settings).require(self._catalog.state, self._rights, "write")
        if (window := parse_duration(settings.window)) % _MINUTE or not window:
            raise InvalidInputError(
                f"metrics are kept by the minute, so window={settings.window!r} must be whole minutes"
            )
        parse_duration(settings.recover_after)
        if settings.experiment is not None:
            self._catalog.state[ExperimentCatalog].find(settings.experiment)
        aggregate, filter = tidy(settings.aggregate), tidy(settings.filter)
        metric = self._meter(visibility_of(self._catalog.state, self._rights)).check(
            Measure(settings.metric, aggregate), filter
        )
        settings = replace(settings, metric=metric, aggregate=aggregate, filter=filter)
        # Only a metric's full name tells whether it is a metric of runs, so the rights are checked again with that.
        _scope(owner, settings).require(self._catalog.state, self._rights, "write")
        return settings

    def delete(self, caller: Caller, alert_id: str) -> None:
        if (entry := self._to_change(alert_id)) and entry.webhook:
            caller.rights.require("run_code")
        self._catalog.submit(AlertDeleted(alert_id=alert_id, time=now_ms(), actor=caller.actor))
