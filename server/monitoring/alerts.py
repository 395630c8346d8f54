"""Alerts: checking, saving and reading them. Whatever touches one with a webhook needs the owner's token."""

import uuid
from contextlib import suppress
from datetime import timedelta

from msgspec.structs import replace

from evalog.projections.metrics import Measure
from evalog.projections.traces.search import TraceQuery
from evalog.schemas.api import monitoring as api
from evalog.schemas.errors import ConflictError, InvalidInputError
from evalog.schemas.events.monitoring import AlertDeleted, AlertSaved, SealedWebhook
from evalog.schemas.names import check_name, now_ms, parse_duration
from evalog.schemas.values import encode_exactly
from evalog.server.keys import Vault
from evalog.server.monitoring import webhooks
from evalog.server.monitoring.dashboards import tidy
from evalog.server.monitoring.meter import Meter
from evalog.server.services.caller import Caller
from evalog.streams.catalog_monitoring import AlertEntry
from evalog.streams.installation import Installation
from evalog.streams.logs.base import TRACES

_MINUTE = timedelta(minutes=1)


def value_at(meter: Meter, settings: api.AlertSettings, time: int) -> float | None:
    """The metric over the window that ends at `time`."""
    since = time - parse_duration(settings.window) // timedelta(milliseconds=1)
    traces = TraceQuery(settings.filter, settings.experiment, since, time + 1)
    return meter.total(Measure(settings.metric, settings.aggregate), traces)


class Alerts:
    def __init__(self, installation: Installation, vault: Vault) -> None:
        self._installation = installation
        self._catalog = installation.catalog
        self._vault = vault

    def _meter(self) -> Meter:
        return Meter(self._installation, self._installation.readable(TRACES))

    def all(self) -> list[api.AlertInfo]:
        return [entry.info for entry in self._catalog.current().alerts.all()]

    def find(self, name_or_id: str) -> AlertEntry:
        return self._catalog.current().alerts.find(name_or_id)

    def reading(self, alert_id: str) -> api.AlertReading:
        settings = self.find(alert_id).info.settings
        return api.AlertReading(value_at(self._meter(), settings, now_ms()))

    def save(self, caller: Caller, request: api.SaveAlert) -> api.AlertInfo:
        alert_id = request.alert_id or f"al-{uuid.uuid4().hex}"
        old = self._catalog.current().alerts.with_id(alert_id)
        webhook = old.webhook if old else None
        if request.webhook or webhook:
            caller.rights.require("run_code")
        check_name(request.name, "the alert's name")
        settings = encode_exactly(self._checked(request.settings), "settings").decode()
        if request.webhook is not None:
            webhook = self._sealed(alert_id, request.webhook.strip(), webhook) if request.webhook else None
        saved = (request.revision + 1, request.name, settings, webhook)
        event = AlertSaved(*saved, alert_id=alert_id, time=now_ms(), actor=caller.actor)
        return self._catalog.submit(event).alerts.find(alert_id).info

    def _sealed(self, alert_id: str, url: str, old: SealedWebhook | None) -> SealedWebhook:
        # Sealing again gives other bytes, which would make a repeated request look like a conflict.
        with suppress(ConflictError):
            if old and webhooks.unseal(self._vault, alert_id, old) == url:
                return old
        return webhooks.seal(self._vault, alert_id, url)

    def _checked(self, settings: api.AlertSettings) -> api.AlertSettings:
        if (window := parse_duration(settings.window)) % _MINUTE or not window:
            raise InvalidInputError(
                f"metrics are kept by the minute, so window={settings.window!r} must be whole minutes"
            )
        parse_duration(settings.recover_after)
        if settings.experiment is not None:
            self._catalog.state.experiment(settings.experiment)
        aggregate, filter = tidy(settings.aggregate), tidy(settings.filter)
        metric = self._meter().check(Measure(settings.metric, aggregate), filter)
        return replace(settings, metric=metric, aggregate=aggregate, filter=filter)

    def delete(self, caller: Caller, alert_id: str) -> None:
        if (entry := self._catalog.current().alerts.with_id(alert_id)) and entry.webhook:
            caller.rights.require("run_code")
        self._catalog.submit(AlertDeleted(alert_id=alert_id, time=now_ms(), actor=caller.actor))
