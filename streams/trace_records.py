"""The one way from a trace to a change of a dataset, so that redaction covers them all."""

from collections.abc import Iterable
from functools import lru_cache

from evalog.formats.traces.mapping import map_trace
from evalog.formats.traces.redaction import Redactor
from evalog.schemas.changes import to_change
from evalog.schemas.events.datasets import RecordChange, TraceEvidence
from evalog.schemas.names import to_ms
from evalog.schemas.records import RecordInput, check_record
from evalog.schemas.traces import RecordMapping, Trace
from evalog.schemas.values import dumps
from evalog.streams.catalog_state import CatalogState

redactor_for = lru_cache(maxsize=256)(Redactor)


class TraceRecords:
    """Makes records for one dataset. The patterns of all its rules apply, whoever adds the trace.

    Without `redact` the record has the trace's own text; the copy of the trace is redacted regardless.
    """

    def __init__(
        self, catalog: CatalogState, dataset_id: str, patterns: Iterable[str], redact: bool = True
    ) -> None:
        rules = [rule for rule in catalog.live_rules() if rule.dataset_id == dataset_id]
        every = {*patterns, *(pattern for rule in rules for pattern in rule.settings.redact_patterns)}
        self._redactor = redactor_for(tuple(sorted(every)))
        self._redact = redact

    def record(self, trace: Trace, mapping: RecordMapping) -> tuple[RecordInput, RecordChange]:
        """Raises InvalidInputError if the trace makes no valid record."""
        copy = self._redactor.trace(trace)
        source = copy if self._redact else trace
        return _with_expectations(map_trace(source, mapping), source, copy)

    def expectations(self, trace: Trace, record_id: str) -> tuple[RecordInput, RecordChange]:
        """Just the expectations logged on the trace, for the record that it is already part of."""
        copy = self._redactor.trace(trace)
        record = RecordInput(dataset_record_id=record_id, source={"trace": {"trace_id": trace.trace_id}})
        return _with_expectations(record, copy if self._redact else trace, copy)


def _with_expectations(record: RecordInput, trace: Trace, copy: Trace) -> tuple[RecordInput, RecordChange]:
    # A mapped expectation has the time 0: a logged one replaces it, and another trace's mapping does not.
    times = dict.fromkeys(record.expectations or {}, 0)
    times.update({each.name: to_ms(each.time) for each in trace.assessments if each.kind == "expectation"})
    record.expectations = (record.expectations or {}) | trace.values("expectation")
    check_record(record, partial=True)
    change = to_change(record, "capture")
    change.evidence = TraceEvidence(trace.trace_id, dumps(copy), times)
    return record, change
