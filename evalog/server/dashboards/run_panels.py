"""A panel for each metric that an experiment's runs have logged, with a point for each run."""

from collections import defaultdict

from evalog.projections.runs.states import RunQuery, find_runs
from evalog.projections.storage.tables import Tables
from evalog.projections.visibility import Visibility
from evalog.schemas.api import monitoring as api
from evalog.schemas.api.runs import RunInfo
from evalog.schemas.names import now_ms
from evalog.server.dashboards.meter import MOST_GROUPS
from evalog.server.dashboards.panels import MOST_OF_A_FAMILY, Drawing, left_out
from evalog.streams.logs.base import RESULTS

_MOST_RUNS = 300
_TITLE = "Run metrics"


def run_panels(tables: Tables, visibility: Visibility, experiment: str, since: int, until: int) -> Drawing:
    checkpoints = tables.checkpoints.positions(RESULTS)
    query = RunQuery("status = 'completed'", experiment=experiment, visibility=visibility)
    found = find_runs(tables, checkpoints, query, (until, ""), _MOST_RUNS + 1, now_ms())
    runs = [state.info for state in found if state.info.start_time.timestamp() * 1000 >= since]
    # The metrics, and each metric's datasets, are ordered by their newest run. So the limits drop the oldest.
    by_metric: dict[str, dict[str, list[api.Point]]] = defaultdict(lambda: defaultdict(list))
    for run in runs[:_MOST_RUNS]:
        for metric, value in run.metrics.items():
            if value is not None:
                dataset = run.dataset.name if run.dataset else "No dataset"
                by_metric[metric][dataset].append(
                    api.Point(
                        time=run.start_time,
                        value=value,
                        run_id=run.run_id,
                        run_name=run.name,
                        label=_version(run),
                    )
                )
    panels = [
        api.Panel(
            panel_id=f"run/{metric}",
            title=f"Runs: {metric}",
            chart="runs",
            value=next(iter(by_dataset.values()))[0].value,
            summary="latest",
            series=[
                api.Series(name, points[::-1])
                for name, points in sorted(list(by_dataset.items())[:MOST_GROUPS])
            ],
            note=_note(runs=len(runs), datasets=len(by_dataset)),
        )
        for metric, by_dataset in sorted(list(by_metric.items())[:MOST_OF_A_FAMILY])
    ]
    return Drawing(
        panels
        or [api.Panel(panel_id="runs", title=_TITLE, chart="runs", note=_note(runs=len(runs), datasets=0))],
        left_out(_TITLE, list(by_metric), kept="most recent", advice="Each run has all of its metrics."),
    )


def _note(runs: int, datasets: int) -> str | None:
    limits = []
    if runs > _MOST_RUNS:
        limits.append(f"the newest {_MOST_RUNS} runs")
    if datasets > MOST_GROUPS:
        limits.append(f"the {MOST_GROUPS} most recently used of {datasets} datasets")
    return f"Only {' and '.join(limits)}" if limits else None


def _version(run: RunInfo) -> str | None:
    if run.dataset is None or run.dataset.version is None:
        return None
    return f"v{run.dataset.version}{'' if run.dataset.verified else '?'}"
