"""Finding what runs made of the records and traces that an erasure removes."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from evalog.projections.erasure.runs import (
    LineRef,
    lines_of_records,
    lines_of_runs,
    lines_of_traces,
    lines_without_record,
    paired_inputs,
    runs_on,
    traces_without_line,
)
from evalog.projections.erasure.traces import traces_of_runs
from evalog.projections.runs.states import RunQuery, find_runs
from evalog.projections.storage.tables import Tables
from evalog.schemas.api.runs import RunInfo
from evalog.schemas.hashes import hash_of
from evalog.schemas.values import loads
from evalog.server.erasure.policy import ErasedRecords
from evalog.streams.logs.base import RESULTS

_ALL = 1 << 31


class RunSearch:
    """The keys of `records` are dataset ids. Whether a run is still running is judged as of `time`."""

    def __init__(
        self, tables: Tables, records: Mapping[str, ErasedRecords], whole_dataset: str | None, time: int
    ) -> None:
        self._tables = tables
        positions = tables.checkpoints.positions(RESULTS)
        newest_first = find_runs(tables, positions, RunQuery(), None, _ALL, time)
        self._runs = [state.info for state in reversed(newest_first)]
        self._lines: set[LineRef] = set()
        self._unnamed_traces: set[str] = set()
        self._on_datasets: set[str | None] = set()
        if whole_dataset:
            self._add_dataset(whole_dataset)
        for dataset_id, some in records.items():
            self._add_records(dataset_id, some)

    def _add_dataset(self, dataset_id: str) -> None:
        run_ids = runs_on(self._tables, dataset_id)
        self._on_datasets |= run_ids
        self._lines |= lines_of_runs(self._tables, run_ids)
        self._lines |= lines_of_records(self._tables, dataset_id, None)
        self._unnamed_traces |= traces_of_runs(self._tables, run_ids)

    def _add_records(self, dataset_id: str, records: ErasedRecords) -> None:
        tables, run_ids = self._tables, runs_on(self._tables, dataset_id)
        self._on_datasets |= run_ids
        self._lines |= lines_of_records(tables, dataset_id, records.ids)
        # An evaluation's line has the record id of its base line, whatever it was paired with.
        for run in self._runs:
            if run.base_run_id and run.run_id in run_ids:
                for line, inputs in paired_inputs(tables, run.run_id):
                    if hash_of("inputs", loads(inputs)) in records.inputs:
                        self._lines.add(line)
        # MLflow's client names no records, and a line that timed out or was never sent names no trace.
        wanted = [values for each in records.inputs.values() if (values := list(_values(each)))]
        for line, inputs in lines_without_record(tables, run_ids):
            if _holds_any(inputs, wanted):
                self._lines.add(line)
        for trace_id, inputs in traces_without_line(tables, run_ids):
            if _holds_any(inputs, wanted):
                self._unnamed_traces.add(trace_id)

    def follow(self, trace_ids: set[str]) -> set[str]:
        """Adds the lines that used these traces. Returns the traces together with all that the erased lines made."""
        followed: set[str] = set()
        new = trace_ids | self._unnamed_traces
        # A trace that one run made may have been evaluated by another, so repeat until nothing new is found.
        while True:
            self._lines |= lines_of_traces(self._tables, new)
            self._add_evaluations()
            followed |= new
            if not (new := {line.trace_id for line in self._lines if line.trace_id} - followed):
                return followed

    def _add_evaluations(self) -> None:
        """Adds the lines that evaluated the lines found so far. Each has the same number as the line it evaluated."""
        numbers = self.numbers()
        for run in self._runs:
            if of_base := numbers.get(run.base_run_id or ""):
                lines = lines_of_runs(self._tables, [run.run_id])
                derived = {line for line in lines if line.number in of_base}
                self._lines |= derived
                numbers[run.run_id].update(line.number for line in derived)

    def numbers(self) -> dict[str, set[int]]:
        """The numbers of the lines that were found, by the id of their run."""
        numbers = defaultdict(set)
        for line in self._lines:
            numbers[line.run_id].add(line.number)
        return numbers

    def running(self) -> list[RunInfo]:
        """The runs that may yet report more of the text."""
        touched = self.numbers().keys()
        return [
            run
            for run in self._runs
            if run.status == "running"
            and (run.run_id in self._on_datasets or run.run_id in touched or run.base_run_id in touched)
        ]


def _values(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _values(item)
    elif value not in (None, ""):
        yield value


def _holds_any(inputs: str, wanted: list[list[Any]]) -> bool:
    """Whether the JSON has all the values of some record. An app may have put a text into a longer one."""
    present = list(_values(loads(inputs)))
    texts = [each for each in present if isinstance(each, str)]
    return any(
        all(
            any(value in text for text in texts) if isinstance(value, str) else value in present
            for value in values
        )
        for values in wanted
    )
