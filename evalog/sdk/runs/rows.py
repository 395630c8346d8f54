"""Reads the data of `evaluate` into tasks: records, traces, or the lines of an earlier run."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any

from evalog.evaluation.batch.sources import is_record
from evalog.evaluation.scorers.base import Row
from evalog.evaluation.scorers.tasks import Task, task_to_score_again
from evalog.evaluation.spool import Spool
from evalog.formats.traces.to_records.default_inputs import default_inputs
from evalog.schemas.api.runs import FROM_RUN
from evalog.schemas.errors import InvalidInputError
from evalog.schemas.lines import LineResult
from evalog.schemas.records import Record, in_record, parse_record
from evalog.schemas.sequences import batches
from evalog.schemas.splits import SESSION_TAG
from evalog.schemas.traces import Trace, parse_trace_id
from evalog.sdk.runs.data import open_data
from evalog.sdk.runs.results import Run
from evalog.sdk.traces.reading import TRACES_PER_REQUEST, read_traces

# A row, and the id of the trace that its record came from.
Sourced = tuple[Row, str | None]


class DataRows:
    """The rows of a dataset, a file or a list. All are read first, so a fault shows before any call is paid for."""

    def __init__(self, data: Any, *, filter: str | None, split: str | None, trials: int) -> None:
        source = open_data(data, filter, split)
        self._rows: Spool[Sourced] = Spool()
        # The names of the expectations that any row has.
        self.expectations: set[str] = set()
        for number, given in enumerate(source.rows):
            row, _ = self._rows[number] = _row(number, given)
            self.expectations.update(key for key, value in row.expectations.items() if value is not None)
        if not self._rows:
            raise InvalidInputError("no record matches the filter" if filter else "the data has no rows")
        self.records, self.trials = len(self._rows), trials
        # What the run's setup says about its data.
        self.setup: dict[str, Any] = {
            "dataset": source.dataset,
            "data": source.origin,
            "split": split,
            "planned_lines": self.records * trials,
        }

    def __iter__(self) -> Iterator[Row]:
        return (self._rows[number][0] for number in self._rows)

    def tasks(self, scorers: Collection[str]) -> Iterator[Task]:
        for number in self._rows:
            for trial in range(self.trials):
                # Each trial reads its own copy of the row, since a scorer may change what it is given.
                row, source = self._rows[number]
                yield Task(number * self.trials + trial, row, trial=trial, trace_id=source)


class RunRows:
    """The lines of a run that has ended, to be scored again. It has the attributes of DataRows."""

    def __init__(self, base: Run) -> None:
        self._lines: Spool[LineResult] = Spool()
        self._predicted = bool(base.info.app or base.info.flow)
        self.expectations: set[str] = set()
        self.trials, converted = base.info.trials, 0
        for line in base.iter_lines():
            self._lines[line.number] = line
            converted += line.converted
            known = line.data.get("expectations") if is_record(line.data) else line.data
            if isinstance(known, dict):
                self.expectations.update(key for key, value in known.items() if value is not None)
        if not self._lines:
            raise InvalidInputError(f"the run {base.name!r} has no lines to score")
        self.records = len({number // self.trials for number in self._lines})
        warning = f"lines whose outputs were objects, which the scorers now get as JSON values: {converted}"
        self.setup: dict[str, Any] = {
            "data": FROM_RUN,
            "base_run_id": base.id,
            "app": base.info.app,
            # The lines that a partial run lacks are missing here too.
            "planned_lines": max(base.info.planned_lines or 0, len(self._lines)),
            "warnings": [warning] if converted else [],
        }

    def tasks(self, scorers: Collection[str]) -> Iterator[Task]:
        for number in self._lines:
            yield task_to_score_again(self._lines[number], scorers, predicted=self._predicted)


def _row(number: int, given: Any) -> Sourced:
    try:
        if isinstance(given, Trace):
            outputs = given.answer if given.outputs is None else given.outputs
            return Row(
                inputs=default_inputs(given, None),
                expectations=given.values("expectation"),
                outputs=outputs,
                trace=given,
                tags={SESSION_TAG: given.session_id} if given.session_id else {},
            ), None
        # Outputs may be objects that only the scorers understand, so they are not checked.
        record = given if isinstance(given, Record) else parse_record(given)
    except InvalidInputError as error:
        raise in_record(number, error) from None
    outputs = record.outputs if isinstance(given, Record) else given.get("outputs")
    source = (record.source or {}).get("trace", {}).get("trace_id")
    row = Row(
        inputs=record.inputs or {},
        expectations=record.expectations or {},
        outputs=outputs,
        tags=record.tags or {},
        record_id=record.dataset_record_id,
        source_trace_id=None if record.dataset_record_id else _trace_id(source),
    )
    return row, source


def with_traces(tasks: Iterable[Task], *, predicts: bool) -> Iterator[Task]:
    """Gives each row the trace that its stored outputs came from. The traces are fetched in batches."""
    for batch in batches(tasks, TRACES_PER_REQUEST):
        # A row that the app has yet to answer gets the trace of that call.
        ids = [_trace_id(task.trace_id) if task.begun or not predicts else None for task in batch]
        by_id = {trace.trace_id: trace for trace in read_traces(dict.fromkeys(filter(None, ids)))}
        for task, trace_id in zip(batch, ids, strict=True):
            task.row.trace = task.row.trace or by_id.get(trace_id or "")
            yield task


def _trace_id(source: str | None) -> str | None:
    """Returns None for an id that cannot be one of ours, since a record's source may be another system."""
    try:
        return source and parse_trace_id(source)
    except InvalidInputError:
        return None
