"""Adding chosen traces to a dataset. Each gets an outcome of its own, so one that is left out stops no other."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from evalog.formats.traces.to_records.mapping import check_mapping
from evalog.projections.datasets.copies import links_at, trace_links
from evalog.schemas.api.adding_traces import AddedTraces, AddTraces, ChosenTrace, TraceAddition
from evalog.schemas.errors import InvalidInputError
from evalog.schemas.events.datasets import Commit, RecordChange, RecordsEdited
from evalog.schemas.records import check_expectation, check_not_blank
from evalog.schemas.traces import Trace, parse_trace_id
from evalog.schemas.values import JsonObject, check_value
from evalog.server.access.caller import Caller
from evalog.server.access.rights import Rights
from evalog.server.datasets.catalog import visibility_of
from evalog.server.datasets.dataset_log import DatasetLog
from evalog.server.datasets.open_dataset import OpenDataset
from evalog.server.datasets.service import Datasets
from evalog.server.datasets.writing.previews import PreviewRoom
from evalog.server.datasets.writing.service import DatasetWrites
from evalog.server.datasets.writing.trace_matching import CLASH_REASON, TraceMatcher
from evalog.server.datasets.writing.trace_records import TraceRecord, TraceRecords, redactor_for
from evalog.server.wiring import Service
from evalog.streams.catalog.folding import Catalog
from evalog.streams.logs.base import TRACES
from evalog.streams.processors.running import Processors
from evalog.streams.traces.assembly import load_traces, trace_batches


@dataclass
class _Plan:
    outcome: TraceAddition
    made: TraceRecord | None = None
    # The typed and logged expectations, unredacted.
    expected: JsonObject | None = None

    @property
    def change(self) -> RecordChange | None:
        return self.made.change if self.made and self.outcome.result in ("added", "updated") else None


@dataclass
class TraceAdder(Service):
    _catalog: Catalog
    _processors: Processors
    _datasets: Datasets
    _dataset_log: DatasetLog
    _writes: DatasetWrites
    _rights: Rights

    def preview(self, dataset_id: str, request: AddTraces) -> list[TraceAddition]:
        room, outcomes = PreviewRoom(), []
        for plans in self._plans(self._datasets.open_live(dataset_id, "write"), request):
            for plan in plans:
                outcomes.append(outcome := plan.outcome)
                if not plan.made:
                    continue
                record, kept = plan.made.record, plan.made.record.expectations or {}
                redacted = {
                    name: value for name, value in (plan.expected or {}).items() if kept.get(name) != value
                }
                if room.takes([record, redacted]):
                    outcome.record, outcome.redacted_expectations = record, redacted
                else:
                    outcome.record_left_out = True
        return outcomes

    def add(self, caller: Caller, dataset_id: str, request: AddTraces) -> AddedTraces:
        outcomes: list[TraceAddition] = []
        redacted: set[str] = set()

        def build(dataset: OpenDataset, header: dict[str, Any]) -> Commit:
            commit = RecordsEdited(**header, base_version=request.base_version)
            for plans in self._plans(dataset, request):
                changes = [change for plan in plans if (change := plan.change)]
                redacted.update(
                    each.evidence.trace_id for each in changes if each.evidence and each.evidence.joins
                )
                outcomes.extend(plan.outcome for plan in plans)
                self._dataset_log.extend(commit, changes)
            return commit

        reply = self._writes.commit(caller, dataset_id, request, build)
        if reply.version:
            self._settle(dataset_id, reply.commit_id, outcomes, redacted)
            reply.version.clashed = sum(outcome.result == "clashed" for outcome in outcomes)
        return AddedTraces(commit_id=reply.commit_id, version=reply.version, traces=outcomes)

    def _settle(
        self, dataset_id: str, commit_id: str, outcomes: list[TraceAddition], redacted: set[str]
    ) -> None:
        """Corrects the outcomes by what the fold did, since the request may be a retry or have raced another write.

        `redacted` has the traces whose inputs were changed by redaction.
        """
        dataset = self._datasets.open(dataset_id)
        row = dataset.head if dataset.head.commit_id == commit_id else dataset.commits.with_id(commit_id)
        linked = links_at(dataset.head, trace_links(dataset.tables, {each.trace_id for each in outcomes}))
        own = {
            trace_id: link
            for trace_id, links in linked.items()
            for link in reversed(links)
            if row and link.log_offset == row.log_offset
        }
        record_ids = {trace_id: link.record_id for trace_id, link in own.items()}
        for outcome in outcomes:
            # A record that this commit made had no id when the trace was matched with it.
            outcome.dataset_record_id = outcome.dataset_record_id or record_ids.get(
                outcome.other_trace_id or ""
            )
            if link := own.pop(outcome.trace_id, None):
                outcome.result, outcome.reason = "added" if link.added else "updated", ""
                outcome.dataset_record_id = link.record_id
            elif (
                outcome.result == "added" and outcome.trace_id in redacted and outcome.trace_id not in linked
            ):
                outcome.result, outcome.reason = "clashed", CLASH_REASON
            elif outcome.result == "added":
                outcome.result = "duplicate"

    def _plans(self, dataset: OpenDataset, request: AddTraces) -> Iterator[list[_Plan]]:
        """Yields a plan for each trace, in order and a batch at a time."""
        trace_ids = [_checked_id(chosen) for chosen in request.traces]
        check_mapping(request.mapping)
        redactor_for(tuple(request.redact_patterns))
        tables, visibility = (
            self._processors.readable(TRACES),
            visibility_of(self._catalog.state, self._rights),
        )
        records = TraceRecords(self._catalog.state, dataset.entry.dataset_id, request.redact_patterns)
        matcher = TraceMatcher(tables, self._dataset_log, dataset.head, visibility)
        typed = (chosen.expectations for chosen in request.traces)
        for batch in trace_batches(tables, trace_ids):
            traces = load_traces(tables, batch, visibility)
            plans = [_plan(records, request, each, traces.get(each), next(typed)) for each in batch]
            matcher.look_up([plan.made for plan in plans if plan.made])
            for plan in plans:
                if plan.made:
                    plan.outcome = _matched(matcher, plan.made)
            yield plans


def _checked_id(chosen: ChosenTrace) -> str:
    check_value(chosen.expectations, "expectations")
    for name, value in chosen.expectations.items():
        check_expectation(name, value)
        check_not_blank(name, value)
    return parse_trace_id(chosen.trace_id)


def _plan(
    records: TraceRecords, request: AddTraces, trace_id: str, trace: Trace | None, typed: JsonObject
) -> _Plan:
    if trace is None:
        return _Plan(
            TraceAddition(trace_id=trace_id, result="missing", reason=f"there is no trace {trace_id}")
        )
    kept = records.redactor.knowing(trace).value(typed) if typed and request.redact_typed else typed
    try:
        made = records.record(trace, request.mapping, kept, request.redact_logged)
    except InvalidInputError as error:
        return _Plan(TraceAddition(trace_id=trace_id, result="unmappable", reason=str(error)))
    return _Plan(TraceAddition(trace_id=trace_id, result="added"), made, trace.values("expectation") | typed)


def _matched(matcher: TraceMatcher, made: TraceRecord) -> TraceAddition:
    try:
        match = matcher.match(made)
    except InvalidInputError as error:
        return TraceAddition(trace_id=made.trace_id, result="unmappable", reason=str(error))
    assert match.result in ("added", "updated", "duplicate", "clashed")
    return TraceAddition(
        trace_id=made.trace_id,
        result=match.result,
        reason=CLASH_REASON if match.result == "clashed" else "",
        dataset_record_id=match.record_id,
        other_trace_id=match.source_id,
    )
