"""Events of the `catalog` topic about dashboards' panels and about alerts."""

import msgspec

from evalog.schemas.events.catalog import CatalogEvent


class PanelEvent(CatalogEvent, kw_only=True):
    panel_id: str


class PanelSaved(PanelEvent):
    """Adds a panel to an experiment's dashboard, or replaces it. `settings` is PanelSettingsV1 as JSON."""

    experiment: str
    settings: str


class PanelDeleted(PanelEvent):
    """Takes a panel off its dashboard for good."""


class AlertEvent(CatalogEvent, kw_only=True):
    alert_id: str


class SealedWebhook(msgspec.Struct, frozen=True):
    """A URL, encrypted with a key that is not in the log and that `key_id` identifies."""

    key_id: str
    sealed: bytes


class AlertSaved(AlertEvent):
    """Creates an alert at revision 1, or replaces the revision before this one. `settings` is AlertSettingsV1."""

    revision: int
    name: str
    settings: str
    webhook: SealedWebhook | None
    # If false, as in events of version 1, the name must be free in every experiment and not only in the alert's own.
    name_per_experiment: bool = False


class AlertDeleted(AlertEvent):
    """Stops an alert and its deliveries, and frees its name."""


class AlertChanged(AlertEvent):
    """An alert fired or recovered. It counts only if `number` is the next one and `revision` is current."""

    number: int
    revision: int
    firing: bool
    value: float
    # The window had no data, so the value of a count or a sum was taken as 0.
    no_data: bool = False
    # For an alert on cost: how many calls the value leaves out, if that is known.
    unpriced_calls: int | None = None


class AlertDeliveryTried(AlertEvent):
    """One attempt to post the change `number` to the webhook. It succeeded if there is no `error`."""

    number: int
    attempt: int
    error: str | None
    last: bool
