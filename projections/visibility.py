"""What a reader may see, as conditions for queries."""

from collections.abc import Iterable
from typing import NamedTuple

from evalog.projections.filters.sql import IDS_PER_QUERY, Sql
from evalog.projections.storage.clickhouse import Database
from evalog.schemas.sequences import batches
from evalog.schemas.traces import Trace

_RUN_EXPERIMENT = "JSONExtractString(state, 'experiment')"
RUN_DATASET = "JSONExtractString(state, 'dataset', 'dataset_id')"


class Visibility(NamedTuple):
    """The names of the experiments and the ids of the datasets that a caller may read.

    None means that there is no restriction. The `in_…` and `of_…` methods return SQL conditions.
    """

    experiments: frozenset[str] | None
    datasets: frozenset[str] | None

    def sees_experiment(self, name: str | None) -> bool:
        return self.experiments is None or name in self.experiments

    def sees_dataset(self, dataset_id: str) -> bool:
        return self.datasets is None or dataset_id in self.datasets

    def in_experiments(self, sql: Sql, column: str = "experiment") -> str:
        if self.experiments is None:
            return "1"
        return f"{column} IN {sql.bind(sorted(self.experiments), 'Array(String)')}"

    def in_datasets(self, sql: Sql, column: str = "dataset_id") -> str:
        """A row that belongs to no dataset also meets this condition."""
        if self.datasets is None:
            return "1"
        lists = (
            sql.bind(some, "Array(String)") for some in batches(["", *sorted(self.datasets)], IDS_PER_QUERY)
        )
        return f"({' OR '.join(f'{column} IN {each}' for each in lists)})"

    def of_runs(self, sql: Sql) -> str:
        return f"{self.in_experiments(sql, _RUN_EXPERIMENT)} AND {self.in_datasets(sql, RUN_DATASET)}"

    def of_traces(self, sql: Sql) -> str:
        """A condition on `traces`. A run's traces contain its dataset's records, so a hidden dataset hides them."""
        if self.datasets is None:
            return self.in_experiments(sql)
        return f"{self.in_experiments(sql)} AND run_id NOT IN ({self._hidden_runs(sql)})"

    def of_rollups(self, sql: Sql) -> str:
        """A condition on rollup cells.

        The scores of all runs in an experiment are added together, so one hidden run hides that experiment's
        run scores.
        """
        if self.datasets is None:
            return self.in_experiments(sql)
        hiding = self._hidden_runs(sql, _RUN_EXPERIMENT)
        return (
            f"{self.in_experiments(sql)} AND NOT (startsWith(metric, 'runs.') AND experiment IN ({hiding}))"
        )

    def visible_traces(self, database: Database, traces: Iterable[Trace]) -> list[Trace]:
        """Returns the traces that may be read.

        This is the test of `of_traces`, for traces that are already loaded.
        """
        traces = [trace for trace in traces if self.sees_experiment(trace.experiment)]
        if self.datasets is None or not (runs := {trace.run_id for trace in traces if trace.run_id}):
            return traces
        sql = Sql(runs=list(runs))
        statement = f"{self._hidden_runs(sql)} AND run_id IN {{runs:Array(String)}}"
        hidden = {run_id for (run_id,) in database.query(statement, sql.parameters)}
        return [trace for trace in traces if trace.run_id not in hidden]

    def _hidden_runs(self, sql: Sql, column: str = "run_id") -> str:
        return f"SELECT DISTINCT {column} FROM runs WHERE NOT ({self.in_datasets(sql, RUN_DATASET)})"


EVERYTHING = Visibility(None, None)
