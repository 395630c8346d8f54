"""A panel for each metric that an experiment's runs have logged, with a point for each run."""

from collections import defaultdict

from evalog.projections.runs.states import RunQuery, find_runs
from evalog.projections.storage.tables import Tables
from evalog.projections.visibility import Visibility
from evalog.schemas.api import monitoring as api
from evalog.schemas.api.runs import RunInfo
from evalog.schemas.names import now_ms
from evalog.server.dashboards.panels import MOST_OF_A_FAMILY, MOST_SERIES
from evalog.streams.logs.base import RESULTS

_MOST_RUNS = 300
_TITLE = "Run metrics"


def run_panels(
    tables: Tables, visibility: Visibility, experiment: str, since: int, until: int
) -> list[api.Panel]:
    checkpoints = tables.checkpoints.positions(RESULTS)
    query = RunQuery("status = 'completed'", experiment=experiment, visibility=visibility)
    found = find_runs(tables, checkpoints, query, (until, ""), _MOST_RUNS, now_ms())
    runs = [state.info for state in found if state.info.start_time.timestamp() * 1000 >= since]
    # The metrics, and each metric's datasets, are ordered by their newest run. So the limits drop the oldest.
    by_metric: dict[str, dict[str, list[api.Point]]] = defaultdict(lambda: defaultdict(list))
    for run in runs:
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
                for name, points in sorted(list(by_dataset.items())[:MOST_SERIES])
            ],
            note=f"The newest {_MOST_RUNS} runs" if len(runs) == _MOST_RUNS else None,
        )
        for metric, by_dataset in sorted(list(by_metric.items())[:MOST_OF_A_FAMILY])
    ]
    return panels or [api.Panel(panel_id="runs", title=_TITLE, chart="runs")]


def _version(run: RunInfo) -> str | None:
    if run.dataset is None or run.dataset.version is None:
        return None
    return f"v{run.dataset.version}{'' if run.dataset.verified else '?'}"
