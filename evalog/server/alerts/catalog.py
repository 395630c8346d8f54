"""The catalog's saved panels, and its alerts with their histories."""

from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from evalog.schemas.api import monitoring as api
from evalog.schemas.errors import AlreadyExistsError, ConflictError, NotFoundError
from evalog.schemas.events import monitoring as events
from evalog.schemas.names import to_datetime
from evalog.server.access.catalog import principal_of
from evalog.streams.catalog.effect import Effect

# Older changes stay in the log, and in memory too until they have been delivered.
HISTORY_LENGTH = 1000


class PanelCatalog:
    def __init__(self) -> None:
        self._panels: dict[str, api.SavedPanel] = {}
        self._deleted: set[str] = set()

    def with_id(self, panel_id: str) -> api.SavedPanel | None:
        return self._panels.get(panel_id)

    def of(self, experiment: str) -> list[api.SavedPanel]:
        return [panel for panel in list(self._panels.values()) if panel.experiment == experiment]

    def decide(self, event: events.PanelEvent) -> Effect:
        panel_id = event.panel_id
        if isinstance(event, events.PanelSaved) and panel_id not in self._deleted:
            settings = msgspec.json.decode(event.settings, type=api.PanelSettings)
            for other in self.of(event.experiment):
                if other.settings.title == settings.title and other.panel_id != panel_id:
                    raise AlreadyExistsError(f"the dashboard already has a panel {settings.title!r}")
            return lambda: self._panels.update(
                {panel_id: api.SavedPanel(panel_id, event.experiment, settings)}
            )
        if isinstance(event, events.PanelDeleted) and (panel_id in self._panels or panel_id in self._deleted):
            return lambda: self._delete(panel_id)
        raise NotFoundError(f"there is no panel with the id {panel_id!r}")

    def _delete(self, panel_id: str) -> None:
        self._deleted.add(panel_id)
        self._panels.pop(panel_id, None)


class AlertEntry(NamedTuple):
    info: api.AlertInfo
    webhook: events.SealedWebhook | None
    # Oldest first.
    history: list[api.AlertChange]
    owner: str | None

    @property
    def next_number(self) -> int:
        return self.history[-1].number + 1 if self.history else 1

    @property
    def undelivered(self) -> api.AlertChange | None:
        """The oldest, since a recovery must not overtake its firing."""
        return next((change for change in self.history if change.delivery == "pending"), None)


class AlertCatalog:
    """Changes are numbered, so of two processes that report the same one, only the first counts."""

    def __init__(self) -> None:
        self._live: dict[str, AlertEntry] = {}
        self._deleted: set[str] = set()

    def all(self) -> list[AlertEntry]:
        return list(self._live.values())

    def with_id(self, alert_id: str) -> AlertEntry | None:
        return self._live.get(alert_id)

    def find(self, name_or_id: str) -> AlertEntry:
        named = (entry for entry in self.all() if entry.info.name == name_or_id)
        if entry := self.with_id(name_or_id) or next(named, None):
            return entry
        raise NotFoundError(f"there is no alert {name_or_id!r}")

    def decide(self, event: events.AlertEvent) -> Effect:
        alert_id, old = event.alert_id, self.with_id(event.alert_id)
        if isinstance(event, events.AlertDeleted) and (old or alert_id in self._deleted):
            return lambda: self._delete(alert_id)
        if isinstance(event, events.AlertSaved) and alert_id not in self._deleted:
            new = self._saved(old, event)
        elif old and isinstance(event, events.AlertChanged):
            new = _changed(old, event)
        elif old and isinstance(event, events.AlertDeliveryTried):
            new = _tried(old, event)
        else:
            raise NotFoundError(f"there is no alert with the id {alert_id!r}")
        return lambda: self._live.update({alert_id: new})

    def _delete(self, alert_id: str) -> None:
        self._deleted.add(alert_id)
        self._live.pop(alert_id, None)

    def _saved(self, old: AlertEntry | None, event: events.AlertSaved) -> AlertEntry:
        settings = msgspec.json.decode(event.settings, type=api.AlertSettings)
        saved = (
            event.alert_id,
            event.revision,
            event.name,
            settings,
            settings.condition,
            bool(event.webhook),
        )
        if old and msgspec.structs.astuple(old.info)[: len(saved)] == saved and old.webhook == event.webhook:
            return old
        if event.revision != (old.info.revision + 1 if old else 1):
            raise ConflictError(f"the alert {event.name!r} was changed meanwhile; read it again")
        if any(entry.info.name == event.name and entry is not old for entry in self.all()):
            raise AlreadyExistsError(f"there is already an alert {event.name!r}")
        info = api.AlertInfo(*saved, to_datetime(event.time), event.actor.name)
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


def _changed(old: AlertEntry, event: events.AlertChanged) -> AlertEntry:
    info, time = old.info, to_datetime(event.time)
    if (event.number, event.revision) != (old.next_number, info.revision) or event.firing == info.firing:
        raise ConflictError(f"the alert {info.name!r} has changed since it was evaluated")
    change = api.AlertChange(
        f"{info.alert_id}-{event.number}",
        event.number,
        time,
        "firing" if event.firing else "recovered",
        event.value,
        info.name,
        info.settings.experiment,
        info.condition,
        "pending" if old.webhook else "none",
    )
    kept = [
        each
        for each in old.history
        if each.number > event.number - HISTORY_LENGTH or each.delivery == "pending"
    ]
    return old._replace(info=replace(info, firing=event.firing, change_time=time), history=[*kept, change])


def _tried(old: AlertEntry, event: events.AlertDeliveryTried) -> AlertEntry:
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
