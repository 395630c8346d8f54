"""Dashboards and alerts as the API shows them."""

from datetime import datetime
from typing import Annotated, Literal, Self

import msgspec
from msgspec import Meta

from evalog.schemas.limits import MAX_FILTER_LENGTH
from evalog.schemas.settings.monitoring import AlertSettingsV1, PanelSettingsV1

Chart = Literal["line", "bar"]
Unit = Literal["number", "ms", "usd", "share"]
Operator = Literal[">", ">=", "<", "<="]
Word = Annotated[str, Meta(max_length=300)]
Filter = Annotated[str, Meta(max_length=MAX_FILTER_LENGTH)]
Delivery = Literal["none", "pending", "delivered", "failed"]

_UNITS: dict[str, Unit] = {"latency_ms": "ms", "cost": "usd", "error_rate": "share"}


def unit_of(metric: str, aggregate: str | None) -> Unit:
    return "number" if aggregate == "count" else _UNITS.get(metric, "number")


def value_text(value: float, unit: Unit, digits: int = 6) -> str:
    """A value as people read it. A share is a fraction wherever it is a number, and a percentage in any text."""
    return f"{100 * value:.{digits}g}%" if unit == "share" else f"{value:.{digits}g}"


class PanelSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Its filter narrows the dashboard's, and its `group_by` replaces the dashboard's."""

    title: str
    metric: Word
    aggregate: Word | None = None
    filter: Filter | None = None
    group_by: Word | None = None
    chart: Chart = "line"

    def to_stored(self) -> PanelSettingsV1:
        return PanelSettingsV1(
            title=self.title,
            metric=self.metric,
            aggregate=self.aggregate,
            filter=self.filter,
            group_by=self.group_by,
            chart=self.chart,
        )

    @classmethod
    def from_stored(cls, stored: PanelSettingsV1) -> Self:
        return cls(
            title=stored.title,
            metric=stored.metric,
            aggregate=stored.aggregate,
            filter=stored.filter,
            group_by=stored.group_by,
            chart=stored.chart,
        )


class SavePanel(msgspec.Struct, forbid_unknown_fields=True):
    """With the `panel_id` of a saved panel it replaces that one, so a client that makes the id can repeat it."""

    experiment: str
    settings: PanelSettings
    panel_id: Annotated[str, Meta(pattern=r"^p-[0-9a-f]{32}\Z")] | None = None


class SavedPanel(msgspec.Struct, frozen=True):
    panel_id: str
    experiment: str
    settings: PanelSettings


class Point(msgspec.Struct, omit_defaults=True, gc=False):
    """A step that starts at `time`, or else a run, whose `label` is the dataset version that it used."""

    time: datetime
    value: float
    run_id: str | None = None
    run_name: str | None = None
    label: str | None = None


class Series(msgspec.Struct):
    """Behind a point are the traces of its step that match `trace_filter`, or a dataset, or a run.

    A series with `other_groups` is that many groups together: all those that have no series of their own.
    """

    name: str
    points: list[Point]
    trace_filter: str | None = None
    dataset_id: str | None = None
    other_groups: int = 0


class Panel(msgspec.Struct, kw_only=True):
    """`value` is for the whole range; `summary` says what it is. Only a panel that a user saved has `settings`."""

    panel_id: str
    title: str
    chart: Literal[Chart, "steps", "runs"]
    # Whether the series are bars that add up to a whole. Rates, means, percentiles and distinct counts never do.
    stacked: bool = False
    unit: Unit = "number"
    value: float | None = None
    summary: str = ""
    series: list[Series] = []
    note: str | None = None
    error: str | None = None
    settings: PanelSettings | None = None
    # On a panel of cost: how many calls it leaves out. That is null if the range has `unchecked_traces`, which were
    # sealed before such calls were counted.
    unpriced_calls: int | None = None
    unchecked_traces: int = 0


class Dashboard(msgspec.Struct):
    """`notes` say what has data in the range but no panel."""

    experiment: str
    since: datetime
    until: datetime
    step_seconds: int
    panels: list[Panel]
    notes: list[str] = []


class Freshness(msgspec.Struct):
    """The dashboard last sent holds everything that had arrived by `complete_until`."""

    state: Literal["checking", "live", "lagging"]
    complete_until: datetime | None
    problem: str | None


class DashboardUpdate(msgspec.Struct, omit_defaults=True):
    """One event of the stream. It has a dashboard only when that has changed."""

    freshness: Freshness
    dashboard: Dashboard | None = None


class AlertSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """It fires while `aggregate(metric) operator threshold` over the window. No experiment means all."""

    metric: Word
    aggregate: Word | None = None
    operator: Operator = ">"
    threshold: float
    window: Word = "5m"
    filter: Filter | None = None
    experiment: str | None = None
    # It recovers once the condition has been false for this long, so a value near the threshold is one alert.
    recover_after: Word = "1m"
    paused: bool = False

    @property
    def unit(self) -> Unit:
        return unit_of(self.metric, self.aggregate)

    @property
    def condition(self) -> str:
        measure = f"{self.aggregate} of {self.metric}" if self.aggregate else self.metric
        where = f" where {self.filter}" if self.filter else ""
        return (
            f"{measure} {self.operator} {value_text(self.threshold, self.unit, 12)} over {self.window}{where}"
        )

    def to_stored(self) -> AlertSettingsV1:
        return AlertSettingsV1(
            metric=self.metric,
            aggregate=self.aggregate,
            operator=self.operator,
            threshold=self.threshold,
            window=self.window,
            filter=self.filter,
            experiment=self.experiment,
            recover_after=self.recover_after,
            paused=self.paused,
        )

    @classmethod
    def from_stored(cls, stored: AlertSettingsV1) -> Self:
        return cls(
            metric=stored.metric,
            aggregate=stored.aggregate,
            operator=stored.operator,
            threshold=stored.threshold,
            window=stored.window,
            filter=stored.filter,
            experiment=stored.experiment,
            recover_after=stored.recover_after,
            paused=stored.paused,
        )


class SaveAlert(msgspec.Struct, forbid_unknown_fields=True):
    """`revision` is that of the alert being edited. A null `webhook` keeps the alert's, and "" removes it."""

    name: str
    settings: AlertSettings
    webhook: str | None = None
    alert_id: Annotated[str, Meta(pattern=r"^al-[0-9a-f]{32}\Z")] | None = None
    revision: Annotated[int, Meta(ge=0, lt=1 << 62)] = 0


class AlertInfo(msgspec.Struct, frozen=True):
    """`change_time` is when it last fired or recovered."""

    alert_id: str
    revision: int
    name: str
    settings: AlertSettings
    condition: str
    has_webhook: bool
    update_time: datetime
    updated_by: str
    firing: bool = False
    change_time: datetime | None = None
    # Why its owner's rights do not let it act now.
    blocked: str | None = None
    unit: Unit = "number"
    # How its notifications stand: as the oldest one that is still to be sent does, or else as the last one.
    delivery: Delivery = "none"
    # Why that one has not been delivered.
    delivery_error: str | None = None
    # Set if its threshold can never be crossed. Only an earlier release can have saved such an alert.
    warning: str | None = None
    # Whose rights it acts with. None if it was created without a token.
    owner: str | None = None


class AlertReading(msgspec.Struct):
    """The metric over the alert's window now. With no data, a count or a sum is 0 and anything else is null.

    `note` says what it means for the alert that there is no data, or that a cost leaves out `unpriced_calls`.
    """

    value: float | None
    note: str | None = None
    unpriced_calls: int | None = None


class AlertChange(msgspec.Struct, frozen=True):
    """A firing or a recovery. Each attempt to deliver it carries the same `change_id`."""

    change_id: str
    number: int
    time: datetime
    state: Literal["firing", "recovered"]
    value: float
    alert: str
    experiment: str | None
    condition: str
    delivery: Delivery
    attempts: int = 0
    attempt_time: datetime | None = None
    error: str | None = None
    unit: Unit = "number"
    # Set if the window had no data, so that the value was taken as 0, or if a cost left out `unpriced_calls`.
    note: str | None = None
    unpriced_calls: int | None = None
