"""Computing an experiment's dashboard, and saving its own panels."""

import uuid
from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from evalog.projections.rollups.measures import Measure, MeasureValues, ValuesByMeasure
from evalog.projections.rollups.tiers import DAY, END_OF_TIME, HOUR
from evalog.projections.rollups.unpriced import companions, unpriced_in, unpriced_models
from evalog.projections.traces.search import TraceQuery
from evalog.projections.visibility import Visibility
from evalog.schemas.api import monitoring as api
from evalog.schemas.errors import InvalidInputError, NotFoundError
from evalog.schemas.events.monitoring import PanelDeleted, PanelSaved
from evalog.schemas.names import check_name, now_ms, parse_moment, to_datetime, to_ms
from evalog.server.access.caller import Caller
from evalog.server.access.rights import Rights
from evalog.server.dashboards import panels
from evalog.server.dashboards.catalog import PanelCatalog
from evalog.server.dashboards.meter import Meter, is_of_traces
from evalog.server.dashboards.run_panels import run_panels
from evalog.server.dashboards.unpriced import note_unpriced
from evalog.server.datasets.catalog import visibility_of
from evalog.server.experiments.catalog import ExperimentCatalog
from evalog.server.wiring import Service
from evalog.streams.catalog.folding import Catalog
from evalog.streams.logs.base import DATASET_EDITS, RESULTS, TRACES, Log
from evalog.streams.processors.running import Processors

_MOST_STEPS = 100
_MOST_SAVED_PANELS = 50
_STEPS = (1, 5, 15, HOUR, 3 * HOUR, DAY)


@dataclass
class ViewChoice:
    """What a viewer asks for, as it comes in a request."""

    experiment: str
    since: str | None = None
    until: str | None = None
    filter: str | None = None
    group_by: str | None = None


class View(NamedTuple):
    """A viewer's choice, with what they may read. A duration moves with the clock, and no `since` means all time."""

    experiment: str
    visibility: Visibility
    since: str | None = None
    until: str | None = None
    filter: str | None = None
    group_by: str | None = None


@dataclass
class Dashboards(Service):
    _catalog: Catalog
    _log: Log
    _processors: Processors

    def visibility_for(self, rights: Rights, experiment: str) -> Visibility:
        rights.require_experiment("read", experiment)
        return visibility_of(self._catalog.state, rights)

    def meter(self, visibility: Visibility) -> Meter:
        self._catalog.current()
        for topic in (DATASET_EDITS, RESULTS):
            self._processors.readable(topic)
        return Meter(self._log, self._catalog.state, self._processors.readable(TRACES), visibility)

    def view_for(self, rights: Rights, choice: ViewChoice) -> View:
        return View(
            experiment=choice.experiment,
            visibility=self.visibility_for(rights, choice.experiment),
            since=tidy(choice.since),
            until=tidy(choice.until),
            filter=tidy(choice.filter),
            group_by=tidy(choice.group_by),
        )

    def metric_names(self, rights: Rights) -> list[str]:
        return self.meter(visibility_of(self._catalog.state, rights)).names()

    def check(self, view: View) -> None:
        meter = self.meter(view.visibility)
        meter.check(Measure("traces"), view.filter, view.group_by)
        _bounds(meter, view)

    def compute(self, view: View) -> api.Dashboard:
        meter = self.meter(view.visibility)
        since, until = _bounds(meter, view)
        minutes = (until - since) // 60_000
        every = next(
            (step for step in _STEPS if minutes <= step * _MOST_STEPS),
            -(-minutes // (DAY * _MOST_STEPS)) * DAY,
        )
        traces = TraceQuery(None, view.experiment, since, until)
        standard = [_within(view, plan) for plan in panels.STANDARD]
        saved = [
            _within(view, panels.plan_of(each)) for each in meter.catalog[PanelCatalog].of(view.experiment)
        ]
        try:
            drawn = [_draw(meter, [*saved, *standard], every, traces)]
        except InvalidInputError:
            # One saved panel that cannot be read must not take the others with it.
            drawn = [
                *(_draw_alone(meter, plan, every, traces) for plan in saved),
                _draw(meter, standard, every, traces),
            ]
        drawn.append(run_panels(meter.tables, view.visibility, view.experiment, since, until))
        return api.Dashboard(
            experiment=view.experiment,
            since=to_datetime(since),
            until=to_datetime(until),
            step_seconds=every * 60,
            panels=[panel for each in drawn for panel in each.panels],
            notes=[note for each in drawn for note in each.notes],
        )

    def saved_panels(self, caller: Caller, experiment: str) -> list[api.SavedPanel]:
        caller.rights.require_experiment("read", experiment)
        catalog = self._catalog.current()
        return catalog[PanelCatalog].of(catalog[ExperimentCatalog].find(experiment).name)

    def save_panel(self, caller: Caller, request: api.SavePanel) -> api.SavedPanel:
        panel_id, settings = request.panel_id or f"p-{uuid.uuid4().hex}", request.settings
        caller.rights.require_experiment("write", request.experiment)
        self._require_write(caller.rights, panel_id)
        check_name(settings.title, "the panel's title")
        if (
            sum(each.panel_id != panel_id for each in self.saved_panels(caller, request.experiment))
            >= _MOST_SAVED_PANELS
        ):
            raise InvalidInputError(f"a dashboard holds at most {_MOST_SAVED_PANELS} saved panels")
        settings = replace(
            settings, **{name: tidy(getattr(settings, name)) for name in ("aggregate", "filter", "group_by")}
        )
        metric = self.meter(self.visibility_for(caller.rights, request.experiment)).check(
            Measure(settings.metric, settings.aggregate), settings.filter, settings.group_by
        )
        settings = replace(settings, metric=metric)
        text = settings.to_stored().to_json()
        self._catalog.submit(
            PanelSaved(request.experiment, text, panel_id=panel_id, time=now_ms(), actor=caller.actor)
        )
        return api.SavedPanel(panel_id, request.experiment, settings)

    def delete_panel(self, caller: Caller, panel_id: str) -> None:
        self._require_write(caller.rights, panel_id)
        self._catalog.submit(PanelDeleted(panel_id=panel_id, time=now_ms(), actor=caller.actor))

    def _require_write(self, rights: Rights, panel_id: str) -> None:
        if panel := self._catalog.current()[PanelCatalog].with_id(panel_id):
            if not rights.in_experiment("read", panel.experiment):
                raise NotFoundError(f"there is no panel with the id {panel_id!r}")
            rights.require_experiment("write", panel.experiment)


def tidy(text: str | None) -> str | None:
    """Strips a field of a form, and turns a blank one into None."""
    return (text or "").strip() or None


def _bounds(meter: Meter, view: View) -> tuple[int, int]:
    """The start and the end of the view's range in Unix milliseconds, widened to whole minutes."""
    created = to_ms(meter.catalog[ExperimentCatalog].find(view.experiment).create_time)
    until = parse_moment(view.until) if view.until else now_ms() + 1
    if view.since:
        since = parse_moment(view.since)
    else:
        traffic = Measure("traces")
        days = (
            meter.read([traffic], DAY, None, TraceQuery(None, view.experiment))
            .get(traffic, MeasureValues())
            .points
        )
        # The default experiment has no time of creation.
        since = min(until - HOUR * 60_000, created or until, *(day * 60_000 for day, _, _ in days[:1]))
    if since >= until:
        raise InvalidInputError("the time range ends before it starts")
    first, last = (min(max(minute, 0), END_OF_TIME) for minute in (since // 60_000, -(-until // 60_000)))
    return first * 60_000, last * 60_000


def _within(view: View, plan: panels.PanelPlan) -> panels.PanelPlan:
    """Applies the dashboard's filter and grouping to a panel of traces."""
    if not is_of_traces(plan.measure.metric):
        return plan
    return plan._replace(
        filter=panels.all_of(view.filter, plan.filter) or None, group_by=plan.group_by or view.group_by
    )


def _draw(meter: Meter, plans: list[panels.PanelPlan], every: int, traces: TraceQuery) -> panels.Drawing:
    """Panels with the same filter and groups are read together."""
    wanted: dict[tuple[str | None, str | None], list[Measure]] = defaultdict(list)
    for plan in plans:
        wanted[plan.filter, plan.group_by] += [plan.measure, *plan.drawn.values(), *companions(plan.measure)]
    readings: dict[tuple[str | None, str | None], ValuesByMeasure] = {
        (filter, group_by): meter.read(measures, every, group_by, traces._replace(filter=filter))
        for (filter, group_by), measures in wanted.items()
    }
    drawing = panels.Drawing([], [])
    for plan in plans:
        own = readings[plan.filter, plan.group_by]
        drawing.panels.extend(panels.draw(meter, member, own) for member in panels.members(plan, own))
        drawing.notes.extend(panels.notes_on(plan, own))
        if companions(plan.measure):
            models = unpriced_models(
                meter.tables, meter.search, traces._replace(filter=plan.filter), own, every
            )
            note_unpriced(drawing.panels[-1], unpriced_in(own), models)
    return drawing


def _draw_alone(meter: Meter, plan: panels.PanelPlan, every: int, traces: TraceQuery) -> panels.Drawing:
    try:
        return _draw(meter, [plan], every, traces)
    except InvalidInputError as error:
        failed = api.Panel(
            panel_id=plan.panel_id,
            title=plan.title,
            chart=plan.chart,
            error=str(error),
            settings=plan.settings,
        )
        return panels.Drawing([failed], [])
