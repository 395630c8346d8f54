"""The panels that every dashboard has, and turning readings into a panel."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from evalog.projections.filters.sql import Sql
from evalog.projections.filters.syntax import split_path
from evalog.projections.rollups.measures import (
    FAMILIES,
    Measure,
    MeasureValues,
    ValuesByMeasure,
    matters_at_both_ends,
)
from evalog.schemas.api import monitoring as api
from evalog.schemas.names import to_datetime
from evalog.server.dashboards.meter import (
    CAPTURED,
    DATASET_METRICS,
    MOST_GROUPS,
    RECORDS,
    Meter,
    adds_up_over_groups,
    is_additive,
    is_of_traces,
)
from evalog.server.datasets.catalog import DatasetCatalog

MOST_OF_A_FAMILY = 12

_OTHER = "Other"
_MOST_NAMED = 20
_LITERAL = re.compile(r"true|false|-?[0-9]{1,30}(\.[0-9]+)?(e[-+]?[0-9]{1,2})?")


class Drawing(NamedTuple):
    """Panels, and notes on what has no panel."""

    panels: list[api.Panel]
    notes: list[str]


class PanelPlan(NamedTuple):
    """What a panel shows. `measure` gives its headline figure, and a series for each group.

    A panel with no groups may draw several named measures instead, such as three percentiles. Those are its `lines`.
    """

    panel_id: str
    title: str
    chart: api.Chart
    measure: Measure
    lines: dict[str, Measure] = {}
    filter: str | None = None
    group_by: str | None = None
    settings: api.PanelSettings | None = None

    @property
    def drawn(self) -> dict[str, Measure]:
        return self.lines if self.lines and not self.group_by else {self.title: self.measure}


_PERCENTILES = {name: Measure("latency_ms", name) for name in ("p50", "p95", "p99")}
_TOKENS = {"Input": Measure("input_tokens", "sum"), "Output": Measure("output_tokens", "sum")}
STANDARD = (
    PanelPlan("traffic", "Traffic", "bar", Measure("traces")),
    PanelPlan("errors", "Errors", "bar", Measure("errors")),
    PanelPlan("latency", "Latency", "line", _PERCENTILES["p95"], lines=_PERCENTILES),
    PanelPlan("tokens", "Tokens", "bar", Measure("tokens", "sum"), lines=_TOKENS),
    PanelPlan("cost", "Cost", "bar", Measure("cost", "sum")),
    PanelPlan("feedback", "Feedback", "line", Measure("feedback.")),
    PanelPlan("reviews", "Reviews", "line", Measure("reviews.")),
    PanelPlan("scores", "Online scores", "line", Measure("scores.")),
    PanelPlan("captured", "Records captured", "bar", Measure(CAPTURED)),
    PanelPlan("growth", "Dataset growth", "line", Measure(RECORDS)),
)


def plan_of(saved: api.SavedPanel) -> PanelPlan:
    own = saved.settings
    measure = Measure(own.metric, own.aggregate)
    return PanelPlan(
        panel_id=saved.panel_id,
        title=own.title,
        chart=own.chart,
        measure=measure,
        filter=own.filter,
        group_by=own.group_by,
        settings=own,
    )


def all_of(*filters: str | None) -> str:
    given = [each for each in filters if each]
    return " AND ".join(
        f"({each})" if re.search(r"\bor\b", each, re.I) and given[1:] else each for each in given
    )


def members(plan: PanelPlan, readings: ValuesByMeasure) -> list[PanelPlan]:
    """Splits the plan of a family, such as all feedback, into one for each name, since each has its own scale."""
    family = plan.measure.metric
    if family not in FAMILIES:
        return [plan]
    # Many teams never review, and need no empty panel for it.
    if family == "reviews." and not any(each.metric.startswith(family) for each in readings):
        return []
    return [
        plan._replace(
            panel_id=each.metric, title=f"{plan.title}: {each.metric.removeprefix(family)}", measure=each
        )
        for each in sorted(_commonest_first(family, readings)[:MOST_OF_A_FAMILY])
    ] or [plan]


def _commonest_first(family: str, readings: ValuesByMeasure) -> list[Measure]:
    found = [each for each in readings if each.metric.startswith(family) and each.aggregate is None]
    return sorted(found, key=lambda each: (-readings[each].sizes.total(), each.metric))


def notes_on(plan: PanelPlan, readings: ValuesByMeasure) -> list[str]:
    """Says which names of a family get no panel."""
    family = plan.measure.metric
    found = _commonest_first(family, readings) if family in FAMILIES else []
    names = [each.metric.removeprefix(family) for each in found]
    return left_out(plan.title, names, kept="commonest", advice="Add a panel to see one.")


def left_out(title: str, names: list[str], *, kept: str, advice: str) -> list[str]:
    """Returns a note on the names past the first MOST_OF_A_FAMILY, if there are any."""
    if not (rest := sorted(names[MOST_OF_A_FAMILY:])):
        return []
    more = f" and {len(rest) - _MOST_NAMED:,} more" if rest[_MOST_NAMED:] else ""
    return [
        f"{title}: only the {MOST_OF_A_FAMILY} {kept} of {len(names):,} names have a panel. "
        f"Not shown: {', '.join(rest[:_MOST_NAMED])}{more}. {advice}"
    ]


def draw(meter: Meter, plan: PanelPlan, readings: ValuesByMeasure) -> api.Panel:
    metric, aggregate = plan.measure
    headline = readings.get(plan.measure, MeasureValues())
    panel = api.Panel(
        panel_id=plan.panel_id,
        title=plan.title,
        chart="steps" if metric == RECORDS else plan.chart,
        unit=api.unit_of(metric, aggregate),
        value=headline.total or 0 if is_additive(plan.measure) else headline.total,
        summary=_summary(plan.measure),
        settings=plan.settings,
    )
    if others := headline.other_groups:
        half = MOST_GROUPS // 2
        kept = (
            f"{half} highest and {half} lowest"
            if matters_at_both_ends(plan.measure)
            else f"{MOST_GROUPS} highest"
        )
        panel.note = f"The {kept} of {MOST_GROUPS + others:,} groups, and the rest as {_OTHER}"
    for name, measure in plan.drawn.items():
        panel.series += _series(meter, plan, name, readings.get(measure, MeasureValues()))
    panel.stacked = (
        panel.chart == "bar"
        and adds_up_over_groups(plan.measure)
        and all(point.value >= 0 for series in panel.series for point in series.points)
    )
    return panel


def _series(meter: Meter, plan: PanelPlan, name: str, reading: MeasureValues) -> Iterator[api.Series]:
    """Yields a series for each group, in the order of their names, and last the one for all other groups."""
    metric = plan.measure.metric
    kept = sorted(group for group in reading.sizes if group is not None)
    for group in [*kept, None] if reading.other_groups else kept:
        points = [
            api.Point(to_datetime(step * 60_000), value)
            for step, label, value in reading.points
            if label == group
        ]
        series = api.Series(group or "(none)" if plan.group_by else name, points)
        if group is None:
            series.name = f"{_OTHER} (the rest)" if _OTHER in kept else _OTHER
            series.other_groups = reading.other_groups
        elif metric in DATASET_METRICS:
            series.name, series.dataset_id = meter.catalog[DatasetCatalog].find(group).name, group
        if is_of_traces(metric):
            series.trace_filter = _trace_filter(meter, plan, group, kept)
        yield series


def _summary(measure: Measure) -> str:
    if measure.metric == RECORDS:
        return "records"
    if measure.metric in ("users", "sessions"):
        return "distinct"
    return "total" if is_additive(measure) else measure.aggregate or "mean"


def _trace_filter(meter: Meter, plan: PanelPlan, group: str | None, kept: list[str]) -> str:
    """The filter that selects the traces behind a series. For an error rate, those are the errors.

    The group None has the traces that are in none of the groups `kept`.
    """
    metric = plan.measure.metric
    family, dot, name = metric.partition(".")
    key = name if re.fullmatch(r"[^\W\d][\w-]*", name) else f"`{name}`"
    counted = f"{family}.{key} IS NOT NULL" if dot and "`" not in name else None
    compiler = meter.search.compiler(Sql())
    compiler.condition(plan.filter)
    return all_of(
        plan.filter,
        "error = true" if metric in ("errors", "error_rate") else counted,
        plan.group_by
        and (
            f"NOT ({' OR '.join(_in_group(meter, plan.group_by, each) for each in kept)})"
            if group is None
            else _in_group(meter, plan.group_by, group)
        ),
        None if "run_id" in compiler.used else "run_id IS NULL",
    )


def _in_group(meter: Meter, field: str, group: str) -> str:
    if not group:
        return f"{field} IS NULL"
    operand = meter.search.compiler(Sql()).operand(split_path(field))
    text = "'{}'".format(group.replace("'", "''"))
    if operand.field.kind == "text" or not _LITERAL.fullmatch(group):
        return f"{field} = {text}"
    # In JSON, the number 3 and the text "3" are one group.
    return f"{field} IN ({group}, {text})" if operand.is_json else f"{field} = {group}"
