"""Redacting the lines that were made from traces. A run keeps its lines for ever, and a trace expires."""

from contextlib import suppress
from dataclasses import dataclass

from msgspec.structs import replace

from evalog.formats.redaction.redactor import Redactor
from evalog.projections.runs.lines import LineQuery
from evalog.projections.runs.states import RunState
from evalog.schemas.errors import InvalidInputError
from evalog.schemas.lines import LineResult
from evalog.schemas.sequences import batches
from evalog.schemas.traces import Trace, parse_trace_id
from evalog.server.access.delegation import why_owner_is_blocked
from evalog.server.capture.catalog import CaptureRuleCatalog
from evalog.server.datasets.writing.trace_records import redactor_for
from evalog.server.runs.service import Runs
from evalog.server.traces.service import Traces
from evalog.server.wiring import Service
from evalog.streams.catalog.folding import Catalog

_TRACES_AT_ONCE = 50
_CONTENT = ("inputs", "outputs", "data", "carried")


def _source_trace_id(line: LineResult) -> str | None:
    """A row names its trace as a record does, or in a column, as a table of traces does."""
    match line.data:
        case {"source": {"trace": {"trace_id": str(trace_id)}}} | {"trace_id": str(trace_id)}:
            with suppress(InvalidInputError):
                return parse_trace_id(trace_id)
    return None


def _has_remarks(line: LineResult) -> bool:
    return bool(line.error or line.notes or line.categories)


@dataclass
class LineRedaction(Service):
    """It is done on the server, so scorers see the trace as it is, and the light client needs no more libraries."""

    _catalog: Catalog
    _runs: Runs
    _traces: Traces

    def of_reported(self, lines: list[LineResult], experiment: str) -> list[LineResult]:
        """Redacts the lines that name a trace as their source. `experiment` stands in for a trace that is gone.

        A record's text is stored already, so its line keeps it. Its scorers may have quoted the trace, though.
        """
        sources = {
            index: trace_id
            for index, line in enumerate(lines)
            if (trace_id := _source_trace_id(line)) and (not line.record_id or _has_remarks(line))
        }
        stored = list(lines)
        for some in batches(sources, _TRACES_AT_ONCE):
            traces = {
                each.trace_id: each for each in self._traces.get_many([sources[index] for index in some])
            }
            for index in some:
                line, trace = lines[index], traces.get(sources[index])
                redactor = self._redactor(trace.experiment if trace else experiment).knowing(trace)
                stored[index] = _redacted(line, redactor, () if line.record_id else _CONTENT)
        return stored

    def of_trace(self, line: LineResult, trace: Trace) -> LineResult:
        """Redacts a line that the server read from a trace. If it is a record's line, the inputs are the record's."""
        redactor = self._redactor(trace.experiment).knowing(trace)
        return _redacted(line, redactor, ("outputs",) if line.record_id else _CONTENT)

    def of_run_error(self, error: str, run: RunState, arriving: list[LineResult], experiment: str) -> str:
        """Redacts a run's error if its lines were made from traces, since it quotes the first line that failed."""
        stored = self._runs.lines(LineQuery(run, [], None, None), None, 0, _TRACES_AT_ONCE).lines
        lines = [*stored, *arriving][:_TRACES_AT_ONCE]
        if not (trace_ids := list(filter(None, map(_source_trace_id, lines)))):
            return error
        for trace in self._traces.get_many(trace_ids):
            error = self._redactor(trace.experiment).knowing(trace).value(error)
        return str(self._redactor(experiment).value(error))

    def _redactor(self, experiment: str) -> Redactor:
        """It has the patterns of every capture rule that takes traces from the experiment."""
        state = self._catalog.state
        patterns = {
            pattern
            for rule in state[CaptureRuleCatalog].live()
            if rule.settings.redact_patterns
            and rule.settings.experiment in (None, experiment)
            and not why_owner_is_blocked(state, rule.owner, "read", experiment)
            for pattern in rule.settings.redact_patterns
        }
        return redactor_for(tuple(sorted(patterns)))


def _redacted(line: LineResult, redactor: Redactor, fields: tuple[str, ...]) -> LineResult:
    """Redacts the remarks and these fields as one value, so that a name in one is removed from all."""
    content = {name: getattr(line, name) for name in fields}
    remarks = [[note.rationale, note.error] for note in line.notes.values()]
    values, error, remarks, words = redactor.value(
        [list(content.values()), line.error, remarks, list(line.categories.values())]
    )
    content = dict(zip(fields, values, strict=True))
    match line.data:
        case {"source": {"trace": {"trace_id": trace_id}}} if "data" in content:
            # An erasure finds the line by its source, so no pattern may change that.
            content["data"]["source"] = {"trace": {"trace_id": trace_id}}
    notes = {
        name: replace(note, rationale=rationale, error=failure)
        for (name, note), (rationale, failure) in zip(line.notes.items(), remarks, strict=True)
    }
    categories = dict(zip(line.categories, words, strict=True))
    return replace(line, error=error, notes=notes, categories=categories, **content)
