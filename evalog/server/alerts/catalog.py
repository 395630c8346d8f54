"""The catalog's alerts, with the history of each."""

from collections.abc import Callable
from typing import NamedTuple

from msgspec.structs import replace

from evalog.schemas.api import monitoring as api
from evalog.schemas.errors import AlreadyExistsError, ConflictError, InvalidInputError, NotFoundError
from evalog.schemas.events.monitoring import (
    AlertChanged,
    AlertDeleted,
    AlertDeliveryTried,
    AlertEvent,
    AlertSaved,
    SealedWebhook,
)
from evalog.schemas.names import to_datetime
from evalog.schemas.settings.monitoring import AlertSettingsV1
from evalog.server.access.catalog import principal_of
from evalog.server.access.delegation import why_owner_is_blocked
from evalog.server.alerts.conditions import note_on, why_never_crossed
from evalog.streams.catalog.state import CatalogState, Effect, Section

# This many changes of an alert are kept in memory, plus older ones that are undelivered. The log keeps them all.
HISTORY_LENGTH = 1000


class AlertEntry(NamedTuple):
    info: api.AlertInfo
    webhook: SealedWebhook | None
    # Each firing and recovery, oldest first.
    history: list[api.AlertChange]
    owner: str | None

    @property
    def full_name(self) -> str:
        return f"{self.info.settings.experiment or '*'}/{self.info.name}"

    @property
    def next_number(self) -> int:
        return self.history[-1].number + 1 if self.history else 1

    @property
    def undelivered(self) -> api.AlertChange | None:
        """The oldest change that is still to be delivered. They go in order, so a recovery follows its firing."""
        return next((change for change in self.history if change.delivery == "pending"), None)


class AlertCatalog(Section):
    """Changes are numbered, so of two processes that report the same one, only the first counts."""

    events = (AlertSaved, AlertDeleted, AlertChanged, AlertDeliveryTried)

    def __init__(self, catalog: CatalogState) -> None:
        super().__init__(catalog)
        self._live: dict[str, AlertEntry] = {}
        self._deleted: set[str] = set()

    def all(self) -> list[AlertEntry]:
        return list(self._live.values())

    def with_id(self, alert_id: str) -> AlertEntry | None:
        return self._live.get(alert_id)

    def find(self, name_or_id: str, may_see: Callable[[AlertEntry], bool] = lambda _: True) -> AlertEntry:
        """A name that is used in several experiments must be given as EXPERIMENT/NAME."""
        entries = [entry] if (entry := self.with_id(name_or_id)) else self.all()
        found = [
            each for each in entries if name_or_id in (each.info.alert_id, each.info.name) and may_see(each)
        ]
        found = found or [each for each in entries if name_or_id == each.full_name and may_see(each)]
        if not found:
            raise NotFoundError(f"there is no alert {name_or_id!r}")
        if found[1:]:
            choices = " or ".join(sorted(repr(each.full_name) for each in found))
            raise InvalidInputError(f"several alerts are called {name_or_id!r}; give {choices}, or an id")
        return found[0]

    def why_blocked(self, entry: AlertEntry) -> str | None:
        """Why the owner's rights do not let the alert be evaluated now, or None if they do."""
        return why_owner_is_blocked(self.catalog, entry.owner, "read", entry.info.settings.experiment)

    def why_webhook_is_blocked(self, entry: AlertEntry) -> str | None:
        """The webhook is called with the rights of whoever saved the alert last, since they chose its URL."""
        info = entry.info
        return why_owner_is_blocked(
            self.catalog, info.updated_by, "read", info.settings.experiment, runs_code=True
        )

    def decide(self, event: AlertEvent) -> Effect:
        alert_id, old = event.alert_id, self.with_id(event.alert_id)
        if isinstance(event, AlertDeleted) and (old or alert_id in self._deleted):
            return lambda: self._delete(alert_id)
        if isinstance(event, AlertSaved) and alert_id not in self._deleted:
            new = self._saved(old, event)
        elif old and isinstance(event, AlertChanged):
            new = _changed(old, event)
        elif old and isinstance(event, AlertDeliveryTried):
            new = _tried(old, event)
        else:
            raise NotFoundError(f"there is no alert with the id {alert_id!r}")
        return lambda: self._live.update({alert_id: new})

    def _delete(self, alert_id: str) -> None:
        self._deleted.add(alert_id)
        self._live.pop(alert_id, None)

    def _saved(self, old: AlertEntry | None, event: AlertSaved) -> AlertEntry:
        settings = api.AlertSettings.from_stored(AlertSettingsV1.from_json(event.settings))
        saved = (event.revision, event.name, settings, event.webhook)
        if old and (old.info.revision, old.info.name, old.info.settings, old.webhook) == saved:
            return old
        if event.revision != (old.info.revision + 1 if old else 1):
            raise ConflictError(f"the alert {event.name!r} was changed meanwhile; read it again")
        namesakes = [each.info for each in self.all() if each.info.name == event.name and each is not old]
        if event.name_per_experiment:
            namesakes = [each for each in namesakes if each.settings.experiment == settings.experiment]
        if namesakes:
            where = f"in {settings.experiment!r}" if settings.experiment else "on all experiments"
            raise AlreadyExistsError(f"there is already an alert {event.name!r} {where}")
        info = api.AlertInfo(
            alert_id=event.alert_id,
            revision=event.revision,
            name=event.name,
            settings=settings,
            condition=settings.condition,
            has_webhook=bool(event.webhook),
            update_time=to_datetime(event.time),
            updated_by=event.actor.name,
            unit=settings.unit,
            warning=why_never_crossed(settings),
        )
        if old is None:
            return AlertEntry(info, event.webhook, [], principal_of(event.actor))
        history = [
            replace(change, delivery="failed", error="the webhook was removed")
            if change.delivery == "pending" and not event.webhook
            else change
            for change in old.history
        ]
        info = replace(info, firing=old.info.firing, change_time=old.info.change_time)
        return AlertEntry(info, event.webhook, history, old.owner)


def _changed(old: AlertEntry, event: AlertChanged) -> AlertEntry:
    info, time = old.info, to_datetime(event.time)
    if (event.number, event.revision) != (old.next_number, info.revision) or event.firing == info.firing:
        raise ConflictError(f"the alert {info.name!r} has changed since it was evaluated")
    change = api.AlertChange(
        change_id=f"{info.alert_id}-{event.number}",
        number=event.number,
        time=time,
        state="firing" if event.firing else "recovered",
        value=event.value,
        alert=info.name,
        experiment=info.settings.experiment,
        condition=info.condition,
        delivery="pending" if old.webhook else "none",
        unit=info.unit,
        note=note_on(info.settings, event.firing, event.no_data, event.unpriced_calls),
        unpriced_calls=event.unpriced_calls,
    )
    kept = [
        each
        for each in old.history
        if each.number > event.number - HISTORY_LENGTH or each.delivery == "pending"
    ]
    return old._replace(info=replace(info, firing=event.firing, change_time=time), history=[*kept, change])


def _tried(old: AlertEntry, event: AlertDeliveryTried) -> AlertEntry:
    change = old.undelivered
    if change is None or change.number != event.number:
        return old
    tried = replace(
        change,
        delivery="delivered" if event.error is None else "failed" if event.last else "pending",
        attempts=max(change.attempts, event.attempt),
        attempt_time=to_datetime(event.time),
        error=event.error,
    )
    return old._replace(history=[tried if each is change else each for each in old.history])
