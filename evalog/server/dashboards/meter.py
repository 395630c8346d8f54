"""Reading any metric that a panel or an alert can name: those of traces and runs, and those of datasets."""

from collections import Counter
from collections.abc import Collection
from functools import cache

from evalog.projections.datasets.reading.growth import Growth, growth
from evalog.projections.filters.sql import Sql
from evalog.projections.rollups import measures as rollup_measures
from evalog.projections.rollups.measures import Measure, MeasureValues, ValuesByMeasure
from evalog.projections.rollups.metrics import read_measures
from evalog.projections.rollups.minutes import OCCASIONAL_METRICS, metric_names
from evalog.projections.rollups.tiers import DAY
from evalog.projections.rollups.unpriced import companions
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
MOST_GROUPS = 8


def topic_of(metric: str) -> str:
    return DATASET_EDITS if metric in DATASET_METRICS else RESULTS if metric.startswith("runs.") else TRACES


def is_of_traces(metric: str) -> bool:
    return topic_of(metric) == TRACES


def is_additive(measure: Measure) -> bool:
    return measure.metric in DATASET_METRICS or rollup_measures.is_additive(measure)


def adds_up_over_groups(measure: Measure) -> bool:
    return measure.metric in DATASET_METRICS or rollup_measures.adds_up_over_groups(measure)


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
                    *rollup_measures.BUILT_IN_METRICS,
                    *OCCASIONAL_METRICS,
                    *DATASET_METRICS,
                    *metric_names(self.tables, self.visibility),
                    *expected,
                ]
            )
        )

    def check(self, measure: Measure, filter: str | None, group_by: str | None = None) -> str:
        """Returns the metric's full name. Raises if the measure could never be read."""
        if measure.metric not in DATASET_METRICS:
            measure = measure._replace(
                metric=rollup_measures.full_name(self.tables, measure.metric, self.visibility)
            )
        self.read([measure], 1, group_by, TraceQuery(filter, since=0, until=0))
        return measure.metric

    def read_window(self, measure: Measure, traces: TraceQuery) -> ValuesByMeasure:
        """Reads the measure over what ended or was assessed in the range, whenever it started."""
        measures = [measure, *companions(measure)]
        return self.read(measures, DAY, None, traces, latecomers=is_of_traces(measure.metric))

    def is_true_or_false(self, metric: str, experiment: str | None) -> bool:
        """Whether the metric is feedback or a score whose newest values are all true or false."""
        column, _, name = metric.partition(".")
        if not (name and is_of_traces(metric)):
            return False
        sql = Sql()
        value = f"JSONExtractRaw({column}, {sql.bind(name, 'String')})"
        [(count, others)] = self.tables.query(
            f"""SELECT count(), countIf(value NOT IN ('true', 'false')) FROM (
                    SELECT {value} AS value FROM traces
                    WHERE {self.search.condition(TraceQuery(experiment=experiment, production=True), sql)}
                      AND value != '' ORDER BY recency LIMIT 1000)""",
            sql.parameters,
        )
        return bool(count and not others)

    def read(
        self,
        measures: Collection[Measure],
        every: int,
        group_by: str | None,
        traces: TraceQuery,
        *,
        latecomers: bool = False,
    ) -> ValuesByMeasure:
        """Each measure keeps the MOST_GROUPS groups that stand out in it, and the rest become the group None."""
        others = [each for each in measures if each.metric not in DATASET_METRICS]
        readings = read_measures(
            self.tables,
            self.search,
            others,
            every,
            group_by,
            traces,
            most_groups=MOST_GROUPS,
            latecomers=latecomers,
        )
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


def _ranked(totals: Counter[str]) -> tuple[MeasureValues, dict[str, str | None]]:
    """Returns a reading that has no points yet, and the group of each dataset."""
    kept = dict(totals.most_common(MOST_GROUPS))
    groups = {dataset_id: dataset_id if dataset_id in kept else None for dataset_id in totals}
    reading = MeasureValues(total=totals.total(), other_groups=len(totals) - len(kept))
    for dataset_id, total in totals.items():
        reading.sizes[groups[dataset_id]] += total
    return reading, groups


def _captured(steps: list[Growth]) -> MeasureValues:
    steps = [each for each in steps if each.captured and each.step >= 0]
    totals: Counter[str] = Counter()
    for each in steps:
        totals[each.dataset_id] += each.captured
    reading, groups = _ranked(totals)
    points: Counter[tuple[int, str | None]] = Counter()
    for each in steps:
        points[each.step, groups[each.dataset_id]] += each.captured
    reading.points = [(*key, captured) for key, captured in points.items()]
    return reading


def _sizes(steps: list[Growth], first_step: int) -> MeasureValues:
    """A dataset's size before the range is its first point."""
    reading, groups = _ranked(Counter({each.dataset_id: each.records for each in steps}))
    of_dataset: Counter[str] = Counter()
    of_group: Counter[str | None] = Counter()
    points = {}
    for each in steps:
        group = groups[each.dataset_id]
        of_group[group] += each.records - of_dataset[each.dataset_id]
        of_dataset[each.dataset_id] = each.records
        points[max(each.step, first_step), group] = of_group[group]
    reading.points = [(*key, records) for key, records in points.items()]
    return reading
