"""Making a change to a dataset from a trace. Everything that does so goes through here, so all of it is redacted."""

from collections.abc import Iterable
from functools import lru_cache

from evalog.formats.redaction.redactor import Redactor
from evalog.formats.traces.to_records.mapping import map_expectations, map_trace
from evalog.projections.datasets.copies import TraceLink
from evalog.schemas.encoding.changes import to_change
from evalog.schemas.events.datasets import RecordChange, TraceEvidence
from evalog.schemas.hashes import hash_of, user_hash
from evalog.schemas.names import to_ms
from evalog.schemas.records import RecordInput, check_record
from evalog.schemas.traces import RecordMapping, Trace
from evalog.schemas.values import dumps
from evalog.server.capture.catalog import CaptureRuleCatalog
from evalog.streams.catalog.state import CatalogState

redactor_for = lru_cache(maxsize=256)(Redactor)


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

    def record(self, trace: Trace, mapping: RecordMapping) -> tuple[RecordInput, RecordChange]:
        """Raises InvalidInputError if the trace makes no valid record."""
        redaction = _Redacted(trace, self._patterns, self._redact)
        # Of two values for an expectation, the newer wins. One that comes from the mapping gets the time 0, so an
        # expectation that someone logs replaces it, and the mapping of another trace does not.
        return redaction.with_expectations(map_trace(redaction.source, mapping), 0)

    def follow_up(
        self, trace: Trace, links: list[TraceLink], mapping: RecordMapping
    ) -> tuple[RecordInput, RecordChange]:
        """Brings the trace's expectations, and a new copy of it, to the record that it is already linked to.

        It is redacted at least as it was before, whatever has happened to the rule since.
        """
        patterns = self._patterns.union(*(link.redact_patterns for link in links))
        redaction = _Redacted(trace, patterns, self._redact or any(link.redact for link in links))
        record = RecordInput(
            dataset_record_id=links[-1].record_id, source={"trace": {"trace_id": trace.trace_id}}
        )
        record.expectations = map_expectations(redaction.source, mapping)
        # If the record was made from this trace, its mapped expectations are as new as the trace's last assessment.
        is_source = any(link.added for link in links)
        return redaction.with_expectations(
            record, max((to_ms(each.time) for each in trace.assessments if is_source), default=0)
        )


class _Redacted:
    def __init__(self, trace: Trace, patterns: frozenset[str], redact: bool) -> None:
        self._patterns = sorted(patterns)
        self._redact = redact
        self._user = user_hash(trace.trace_id, trace.user_id) if trace.user_id else b""
        self._copy = redactor_for(tuple(self._patterns)).trace(trace)
        self.source = self._copy if redact else trace

    def with_expectations(self, record: RecordInput, mapped_at: int) -> tuple[RecordInput, RecordChange]:
        trace, copy = self.source, dumps(self._copy)
        times = dict.fromkeys(record.expectations or {}, mapped_at)
        times.update(
            {each.name: to_ms(each.time) for each in trace.assessments if each.kind == "expectation"}
        )
        record.expectations = (record.expectations or {}) | trace.values("expectation")
        check_record(record, partial=True)
        change = to_change(record, "capture")
        change.evidence = TraceEvidence(
            trace_id=trace.trace_id,
            copy=copy,
            copy_hash=hash_of("copy", copy),
            expectation_times=times,
            redact=self._redact,
            redact_patterns=self._patterns,
            user_hash=self._user,
        )
        return record, change
