"""Reading any metric that a panel or an alert can name: those of traces and runs, and those of datasets."""

from collections.abc import Collection
from functools import cache

from evalog.projections.datasets.reading.growth import Growth, growth
from evalog.projections.rollups import metrics
from evalog.projections.rollups.metrics import Measure, MeasureValues, ValuesByMeasure
from evalog.projections.rollups.minutes import metric_names
from evalog.projections.rollups.tiers import DAY
from evalog.projections.storage.tables import Tables
from evalog.projections.traces.search import TraceQuery, TraceSearch
from evalog.projections.visibility import Visibility
from evalog.schemas.errors import InvalidInputError
from evalog.server.datasets.catalog import DatasetCatalog
from evalog.server.scoring.catalog import ScoringRuleCatalog
from evalog.streams.catalog.state import CatalogState
from evalog.streams.logs.base import DATASET_EDITS, RESULTS, TRACES, Log

CAPTURED = "records_captured"
RECORDS = "dataset_records"
DATASET_METRICS = (CAPTURED, RECORDS)


def topic_of(metric: str) -> str:
    return DATASET_EDITS if metric in DATASET_METRICS else RESULTS if metric.startswith("runs.") else TRACES


def is_of_traces(metric: str) -> bool:
    return topic_of(metric) == TRACES


def is_additive(measure: Measure) -> bool:
    return measure.metric in DATASET_METRICS or metrics.is_additive(measure)


class Meter:
    """Reads metrics for one dashboard or one check of an alert. Metrics of datasets are grouped by the dataset's id."""

    def __init__(self, log: Log, catalog: CatalogState, tables: Tables, visibility: Visibility) -> None:
        self._log = log
        self.tables = tables
        self.catalog = catalog
        self.visibility = visibility
        self.search = TraceSearch(
            tables, self.catalog[ScoringRuleCatalog].score_names(visibility), visibility
        )
        self._growth = cache(self._read_growth)

    def names(self) -> list[str]:
        expected = [
            f"scores.{name}" for name in self.catalog[ScoringRuleCatalog].score_names(self.visibility)
        ]
        return list(
            dict.fromkeys(
                [
                    *metrics.BUILT_IN_METRICS,
                    *DATASET_METRICS,
                    *metric_names(self.tables, self.visibility),
                    *expected,
                ]
            )
        )

    def check(self, measure: Measure, filter: str | None, group_by: str | None = None) -> str:
        """Returns the metric's full name. Raises if the measure could never be read."""
        if measure.metric not in DATASET_METRICS:
            measure = measure._replace(metric=metrics.full_name(self.tables, measure.metric, self.visibility))
        self.read([measure], 1, group_by, TraceQuery(filter, since=0, until=0))
        return measure.metric

    def total(self, measure: Measure, traces: TraceQuery) -> float | None:
        total = self.read([measure], DAY, None, traces).get(measure, MeasureValues()).total
        return 0.0 if total is None and is_additive(measure) else total

    def read(
        self, measures: Collection[Measure], every: int, group_by: str | None, traces: TraceQuery
    ) -> ValuesByMeasure:
        others = [each for each in measures if each.metric not in DATASET_METRICS]
        readings = metrics.read_measures(self.tables, self.search, others, every, group_by, traces)
        for each in set(measures) - set(others):
            if each.aggregate or group_by or traces.filter:
                raise InvalidInputError(f"{each.metric} takes no aggregate, filter or group")
            since, until = (traces.since or 0) // 60_000, -(-(traces.until or 0) // 60_000)
            steps = self._growth(traces.experiment, since, until, every)
            readings[each] = (
                _captured(steps) if each.metric == CAPTURED else _sizes(steps, since // every * every)
            )
        return readings

    def _read_growth(self, experiment: str | None, since: int, until: int, every: int) -> list[Growth]:
        ends = self.tables.checkpoints.positions(DATASET_EDITS)
        visible = {
            entry.dataset_id: ends.get(self._log.partition_of(DATASET_EDITS, entry.dataset_id), 0)
            for entry in self.catalog[DatasetCatalog].all()
            if not entry.deleted
            and self.visibility.sees_dataset(entry.dataset_id)
            and (experiment is None or experiment in entry.experiments)
        }
        return growth(self.tables, visible, since, until, every)


def _captured(steps: list[Growth]) -> MeasureValues:
    reading = MeasureValues()
    for each in steps:
        if each.captured and each.step >= 0:
            reading.points.append((each.step, each.dataset_id, each.captured))
            reading.sizes[each.dataset_id] += each.captured
    reading.total = reading.sizes.total()
    return reading


def _sizes(steps: list[Growth], first_step: int) -> MeasureValues:
    """A dataset's size before the range is its first point."""
    sizes = {(max(each.step, first_step), each.dataset_id): each.records for each in steps}
    reading = MeasureValues(points=[(*key, records) for key, records in sizes.items()])
    for each in steps:
        reading.sizes[each.dataset_id] = each.records
    reading.total = reading.sizes.total()
    return reading
