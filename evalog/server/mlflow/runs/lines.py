"""The lines of an MLflow evaluation, read from its traces so that they outlive them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import msgspec

from evalog.schemas.api.runs import RunInfo
from evalog.schemas.hashes import hash_of
from evalog.schemas.limits import MAX_PAGE_SIZE
from evalog.schemas.lines import LineResult, ScorerNote
from evalog.schemas.sequences import batches
from evalog.schemas.values import JsonObject, dumps
from evalog.server.datasets.service import Datasets
from evalog.server.mlflow.datasets.records import read_page
from evalog.server.mlflow.datasets.routes import open_handle
from evalog.server.mlflow.traces.assessments import SOURCE_RUN_KEY
from evalog.server.mlflow.traces.reader import TraceReader
from evalog.server.mlflow.traces.shapes import AnnotatedTrace, has_failed
from evalog.server.runs.redaction import LineRedaction
from evalog.server.wiring import Service

_ROW_TAG = "mlflow.eval.requestId"
_VERDICTS = {"yes": 1.0, "no": 0.0}
_TRACES_AT_ONCE = 500


class _Record(msgspec.Struct, gc=False):
    dataset_record_id: str
    inputs: JsonObject


class _RecordFinder:
    """The client sends no record ids. A trace's inputs are the record's, plus the app's default arguments."""

    def __init__(self, datasets: Datasets, run: RunInfo) -> None:
        self._ids: dict[bytes, str] = {}
        keys: set[frozenset[str]] = set()
        if run.dataset and run.dataset.version is not None:
            handle, page = open_handle(datasets, f"{run.dataset.dataset_id}@{run.dataset.version}"), None
            while True:
                body, page = read_page(handle, page, MAX_PAGE_SIZE)
                for record in msgspec.json.decode(body, type=list[_Record]):
                    self._ids[hash_of("inputs", record.inputs)] = record.dataset_record_id
                    keys.add(frozenset(record.inputs))
                if not page:
                    break
        self._key_sets = sorted(keys, key=lambda each: (-len(each), sorted(each)))

    def find(self, inputs: JsonObject) -> tuple[str | None, JsonObject]:
        """The record's id and inputs, or else no id and the inputs given."""
        for keys in self._key_sets:
            own = {key: value for key, value in inputs.items() if key in keys}
            if record_id := self._ids.get(hash_of("inputs", own)):
                return record_id, own
        return None, inputs


def _number(value: Any) -> float | None:
    if isinstance(value, int | float):
        return float(value)
    return _VERDICTS.get(value.lower()) if isinstance(value, str) else None


def _line(number: int, annotated: AnnotatedTrace, run_id: str, records: _RecordFinder) -> LineResult | None:
    """Returns None for a trace that is not a row of the evaluation, such as a judge's own trace."""
    trace = annotated.trace
    scores: dict[str, float] = {}
    notes: dict[str, ScorerNote] = {}
    for each in trace.assessments:
        details = annotated.details(each)
        if each.kind != "score" or (details.get("metadata") or {}).get(SOURCE_RUN_KEY) != run_id:
            continue
        if error := details.get("error"):
            notes[each.name] = ScorerNote(
                "failed", error=error.get("error_message") or error.get("error_code")
            )
        elif (score := _number(each.value)) is None:
            notes[each.name] = ScorerNote(
                "skipped", each.rationale, f"{dumps(each.value)[:200]} is not a number"
            )
        else:
            scores[each.name] = score
            if each.rationale:
                notes[each.name] = ScorerNote(rationale=each.rationale)
    if not (scores or notes or _ROW_TAG in annotated.annotation.tags):
        return None
    record_id, inputs = records.find(
        trace.inputs if isinstance(trace.inputs, dict) else {"input": trace.inputs}
    )
    error = (trace.error_message or "the app failed") if has_failed(trace) else None
    if not scores and not error:
        error = next((note.error for note in notes.values() if note.status == "failed"), None)
    data = {"inputs": inputs, "expectations": trace.values("expectation")}
    return LineResult(
        number=number,
        status="failed" if error else "completed",
        record_id=record_id,
        inputs=inputs,
        outputs=trace.outputs,
        error=error,
        scores=scores,
        notes=notes,
        duration_ms=trace.latency_ms,
        data=data,
        trace_id=trace.trace_id,
    )


@dataclass
class EvaluationLines(Service):
    """Makes the lines of a run from the traces that MLflow's client sent for it."""

    _reader: TraceReader
    _datasets: Datasets
    _redaction: LineRedaction

    def of(self, run: RunInfo) -> Iterator[list[LineResult]]:
        """Yields the lines in batches, numbered in the order that their traces began."""
        trace_ids = self._reader.find_ids(
            None, f"run_id = '{run.run_id}'", [("timestamp", False)], 0, 1 << 31
        )
        if not trace_ids:
            return
        records, count = _RecordFinder(self._datasets, run), 0
        for some in batches(trace_ids, _TRACES_AT_ONCE):
            lines: list[LineResult] = []
            for annotated in self._reader.load(some):
                if line := _line(count + len(lines), annotated, run.run_id, records):
                    # Only the run's own call of the app on a record cannot hold text from production.
                    is_own = line.record_id and annotated.trace.run_id == run.run_id
                    lines.append(line if is_own else self._redaction.of_trace(line, annotated.trace))
            count += len(lines)
            yield lines
