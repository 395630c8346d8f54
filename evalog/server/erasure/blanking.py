"""Taking what a plan names out of each kind of event."""

from collections import defaultdict

from msgspec.structs import replace

from evalog.schemas.api.erasure import Erasure
from evalog.schemas.encoding.blanking import erasure_key, without_copy, without_text
from evalog.schemas.events import traces
from evalog.schemas.events.base import Actor, Event
from evalog.schemas.events.catalog import DatasetCreated, DatasetDescribed
from evalog.schemas.events.datasets import Commit, CommitPart, RecordChange, RecordsEdited
from evalog.schemas.events.erasure import ErasureRequested
from evalog.schemas.events.runs import LinesRecorded, RunEnded, RunEvent
from evalog.schemas.hashes import hash_of, user_hash
from evalog.schemas.values import loads
from evalog.server.erasure.planning import ErasurePlan
from evalog.streams.logs.base import LogMessage


class Blanker:
    """Keeps ids, times, hashes and scores, so that digests, chains and the metrics of runs stay as they are."""

    def __init__(self, erasure: Erasure, plan: ErasurePlan) -> None:
        self._erasure_id = erasure.erasure_id
        self._plan = plan
        # By dataset, the erasure keys of the changes that were blanked.
        self.keys: dict[str, set[str]] = defaultdict(set)

    def rewrite(self, message: LogMessage, event: Event) -> Event:
        if isinstance(event, Commit | CommitPart):
            blanked = self._edit(message, event)
        elif isinstance(event, traces.TraceEvent):
            blanked = _trace_event(event, self._plan.trace_ids)
        elif isinstance(event, RunEvent):
            blanked = _run_event(event, self._plan.lines.get(event.run_id, set()))
        else:
            blanked = self._catalog_event(event)
        return event if blanked == event else blanked

    def _catalog_event(self, event: Event) -> Event:
        whole = self._plan.whole_dataset
        if isinstance(event, DatasetCreated) and event.dataset_id == whole:
            return replace(event, description="", source="", tags={})
        if isinstance(event, DatasetDescribed) and event.dataset_id == whole:
            return replace(event, description=None, tags={})
        if isinstance(event, ErasureRequested) and (event.erasure_id, event.kind) == (
            self._erasure_id,
            "user",
        ):
            return replace(event, target="")
        return event

    def _edit(self, message: LogMessage, event: Commit | CommitPart) -> Event:
        if isinstance(event, Commit) and event.message and event.dataset_id == self._plan.whole_dataset:
            event = replace(event, message="", message_hash=hash_of("message", event.message))
        if isinstance(event, RecordsEdited | CommitPart):
            changes = [self._change(message, index, change) for index, change in enumerate(event.changes)]
            return replace(event, changes=changes)
        return event

    def _change(self, message: LogMessage, index: int, change: RecordChange) -> RecordChange:
        if message.key == self._plan.whole_dataset:
            return without_text(change)
        if self._is_of_a_record(message, index, change) or self._is_from_an_origin(change):
            self.keys[message.key].add(erasure_key(change, only_copy=False))
            return without_text(change)
        if change.evidence and change.evidence.trace_id in self._plan.trace_ids:
            self.keys[message.key].add(erasure_key(change, only_copy=True))
            return without_copy(change)
        return change

    def _is_of_a_record(self, message: LogMessage, index: int, change: RecordChange) -> bool:
        """Changes that were rejected, repeated or never committed hold the text too."""
        records = self._plan.records.get(message.key)
        return records is not None and (
            change.record_id in records.ids
            or (change.inputs_hash in records.inputs and (message.offset, index) not in records.spared)
        )

    def _is_from_an_origin(self, change: RecordChange) -> bool:
        plan, evidence = self._plan, change.evidence
        if evidence is None:
            return bool(plan.origins) and _source_trace(change) in plan.origins
        return evidence.trace_id in plan.origins or (
            plan.user_id is not None and evidence.user_hash == user_hash(evidence.trace_id, plan.user_id)
        )


def _run_event(event: RunEvent, numbers: set[int]) -> Event:
    if isinstance(event, LinesRecorded) and numbers:
        lines = [replace(line, content=None) if line.number in numbers else line for line in event.lines]
        return replace(event, lines=lines)
    if isinstance(event, RunEnded) and numbers and event.error:
        return replace(event, error="the error was erased, since it may have quoted a line")
    return event


def _trace_event(event: traces.TraceEvent, trace_ids: set[str]) -> Event:
    """Each part stays, empty, so that deleting the trace takes it out of the very rollups that counted it."""
    if isinstance(event, traces.SpansReceived):
        return replace(event, groups=[part for group in event.groups for part in _split(group, trace_ids)])
    if isinstance(event, traces.LogsReceived):
        return replace(event, records=[each for each in event.records if each.trace_id not in trace_ids])
    if isinstance(event, traces.AssessmentLogged) and event.trace_id in trace_ids:
        return replace(event, name="", value="null", rationale=None, actor=Actor(""))
    if isinstance(event, traces.TraceAnnotated) and event.trace_id in trace_ids:
        return replace(event, annotation="{}", actor=Actor(""))
    if isinstance(event, traces.ReactorProgressed):
        outcomes = [
            replace(each, reason="") if each.trace_id in trace_ids else each for each in event.outcomes
        ]
        return replace(event, outcomes=outcomes)
    return event


def _split(group: traces.SpanGroup, trace_ids: set[str]) -> list[traces.SpanGroup]:
    """A resource may describe the user, so the erased spans leave their group."""
    kept = [span for span in group.spans if span.trace_id not in trace_ids]
    emptied = [
        replace(span, name="", status_message="", attributes="{}", details="")
        for span in group.spans
        if span.trace_id in trace_ids
    ]
    groups = (replace(group, spans=kept), replace(group, resource="{}", scope="{}", spans=emptied))
    return [each for each in groups if each.spans]


def _source_trace(change: RecordChange) -> str:
    named: str = loads(change.source or "{}").get("trace", {}).get("trace_id", "")
    return named.removeprefix("tr-").lower()
