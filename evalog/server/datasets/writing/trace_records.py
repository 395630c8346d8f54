"""Making a change to a dataset from a trace. Everything that does so goes through here, so all of it is redacted."""

from collections.abc import Callable, Iterable
from functools import lru_cache, partial
from typing import NamedTuple

from msgspec.structs import replace

from evalog.formats.redaction.findings import PLACEHOLDER
from evalog.formats.redaction.redactor import Redactor
from evalog.formats.traces.to_records.mapping import map_expectations, map_trace
from evalog.projections.datasets.copies import TraceLink
from evalog.projections.datasets.folding.content import SET_BY_A_PERSON
from evalog.schemas.encoding.changes import to_change
from evalog.schemas.encoding.copies import copy_hash
from evalog.schemas.errors import InvalidInputError
from evalog.schemas.events.datasets import RecordChange, TraceEvidence
from evalog.schemas.hashes import hash_of, user_hash
from evalog.schemas.names import now_ms, to_ms
from evalog.schemas.records import RecordInput, check_record
from evalog.schemas.traces import RecordMapping, Trace
from evalog.schemas.values import JsonObject, dumps
from evalog.server.capture.catalog import CaptureRuleCatalog
from evalog.streams.catalog.state import CatalogState

redactor_for = lru_cache(maxsize=256)(Redactor)


class Question(NamedTuple):
    """The hashes of a trace's inputs before and after redaction. A hash that cannot be known is empty.

    `asked` is never stored, since a redacted phone number could be found again by trying every number against it.
    """

    asked: bytes = b""
    kept: bytes = b""

    @property
    def is_redacted(self) -> bool:
        return self.asked != self.kept


class TraceRecord(NamedTuple):
    """A record made from a trace, and the change that would store it."""

    trace_id: str
    record: RecordInput
    change: RecordChange
    # None if the trace is known to belong to the record that the change names.
    question: Question | None
    # Reads the question of another trace in the same way.
    question_of: Callable[[Trace], Question]


class TraceRecords:
    """Makes records for one dataset. The patterns of all its rules apply, whoever adds the trace.

    Without `redact` the record has the trace's own text; the copy of the trace is redacted regardless.
    """

    def __init__(
        self, catalog: CatalogState, dataset_id: str, patterns: Iterable[str], redact: bool = True
    ) -> None:
        rules = [rule for rule in catalog[CaptureRuleCatalog].live() if rule.dataset_id == dataset_id]
        every = {*patterns, *(pattern for rule in rules for pattern in rule.settings.redact_patterns)}
        self._patterns = frozenset(every)
        self._redact = redact

    @property
    def redactor(self) -> Redactor:
        """The dataset's redactor, for text that a client has taken out of a trace by itself."""
        return redactor_for(tuple(sorted(self._patterns)))

    def record(
        self,
        trace: Trace,
        mapping: RecordMapping,
        typed: JsonObject | None = None,
        redact_logged: bool = True,
    ) -> TraceRecord:
        """Raises InvalidInputError if the trace makes no valid record.

        The `typed` expectations are a person's own. They are stored as they are given, and no trace replaces them.
        """
        redaction = _Redacted(trace, self._patterns, self._redact)
        record = map_trace(redaction.source, mapping)
        # Of two values for an expectation, the newer wins. One that comes from the mapping gets the time 0, so an
        # expectation that someone logs replaces it, and the mapping of another trace does not.
        expected = _timed(record.expectations or {}, 0) | _logged(redaction.source)
        if not redact_logged:
            # Each is a moment newer than its redacted form, which thus never takes its place.
            expected |= {name: (value, time + 1) for name, (value, time) in _logged(trace).items()}
        change = redaction.change(record, expected | _timed(typed or {}, SET_BY_A_PERSON + now_ms()))
        kept = change.inputs_hash
        return TraceRecord(
            trace_id=trace.trace_id,
            record=record,
            change=change,
            question=Question(kept if redaction.changed_nothing else _asked(trace, mapping), kept),
            question_of=partial(self._question, mapping),
        )

    def follow_up(self, trace: Trace, links: list[TraceLink], mapping: RecordMapping) -> TraceRecord:
        """Brings the trace's expectations, and a new copy of it, to the record that it is already linked to.

        It is redacted at least as it was before, whatever has happened to the rule since.
        """
        patterns = self._patterns.union(*(link.redact_patterns for link in links))
        redaction = _Redacted(trace, patterns, self._redact or any(link.redact for link in links))
        record = RecordInput(
            dataset_record_id=links[-1].record_id, source={"trace": {"trace_id": trace.trace_id}}
        )
        # If the record was made from this trace, its mapped expectations are as new as the trace's last assessment.
        is_source = any(link.added for link in links)
        mapped_at = max((to_ms(each.time) for each in trace.assessments if is_source), default=0)
        expected = _timed(map_expectations(redaction.source, mapping), mapped_at) | _logged(redaction.source)
        # An earlier release linked traces to records without looking for clashes.
        belongs = is_source or any(link.joins for link in links)
        return TraceRecord(
            trace_id=trace.trace_id,
            record=record,
            change=redaction.change(record, expected),
            question=None if belongs else redaction.question(mapping),
            question_of=partial(self._question, mapping),
        )

    def made_by_client(
        self, trace_id: str, trace: Trace | None, sent: JsonObject, record: RecordInput
    ) -> TraceRecord:
        """Describes a record that a client made from a trace, in order to look for clashes. Its change has no copy.

        `sent` has its inputs before redaction, which stand for the question if the trace is not here.
        """
        mapping, change = RecordMapping(), to_change(record, "capture")
        change.evidence = TraceEvidence(
            trace_id=trace_id, copy="", copy_hash=b"", expectation_times={}, redact=True, redact_patterns=[]
        )
        return TraceRecord(
            trace_id=trace_id,
            record=record,
            change=change,
            question=Question(
                (trace and _asked(trace, mapping)) or hash_of("inputs", sent), change.inputs_hash
            ),
            question_of=partial(self._question, mapping),
        )

    def _question(self, mapping: RecordMapping, trace: Trace) -> Question:
        # The record of this trace may have been redacted even if this one's is not.
        return _Redacted(trace, self._patterns, redact=True).question(mapping)


# Expectations by name, each with its time.
_Expected = dict[str, tuple[object, int]]


def _timed(values: JsonObject, time: int) -> _Expected:
    return {name: (value, time) for name, value in values.items()}


def _logged(trace: Trace) -> _Expected:
    return {
        each.name: (each.value, to_ms(each.time)) for each in trace.assessments if each.kind == "expectation"
    }


def _inputs(trace: Trace, mapping: RecordMapping) -> JsonObject | None:
    try:
        return map_trace(trace, mapping).inputs
    except InvalidInputError:
        return None


def _asked(trace: Trace, mapping: RecordMapping) -> bytes:
    """The hash of the trace's own inputs. It is empty if only a copy is left, from which something was removed."""
    inputs = _inputs(trace, mapping)
    if inputs is None or (trace.redacted and PLACEHOLDER.search(dumps(inputs))):
        return b""
    return hash_of("inputs", inputs)


class _Redacted:
    def __init__(self, trace: Trace, patterns: frozenset[str], redact: bool) -> None:
        self._trace = trace
        self._patterns = sorted(patterns)
        self._redact = redact
        self._copy = redactor_for(tuple(self._patterns)).trace(trace)
        self.source = self._copy if redact else trace

    @property
    def changed_nothing(self) -> bool:
        return replace(self.source, redacted=False) == self._trace

    def question(self, mapping: RecordMapping) -> Question:
        inputs = _inputs(self.source, mapping)
        return Question(_asked(self._trace, mapping), b"" if inputs is None else hash_of("inputs", inputs))

    def change(self, record: RecordInput, expected: _Expected) -> RecordChange:
        """Gives the record the expectations, and returns its change."""
        trace, copy = self._trace, dumps(self._copy)
        record.expectations = {name: value for name, (value, _) in expected.items()}
        check_record(record, partial=True)
        change = to_change(record, "capture")
        change.evidence = TraceEvidence(
            trace_id=trace.trace_id,
            copy=copy,
            copy_hash=copy_hash(copy),
            expectation_times={name: time for name, (_, time) in expected.items()},
            redact=self._redact,
            redact_patterns=self._patterns,
            user_hash=user_hash(trace.trace_id, trace.user_id) if trace.user_id else b"",
        )
        return change
