"""Working out all that an erasure must blank."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import accumulate
from zlib import crc32

from evalog.projections.datasets.commits import Commits
from evalog.projections.datasets.revisions import Revisions
from evalog.projections.datasets.rows import CommitRow, unpack_ledger
from evalog.projections.erasure.records import revisions_of_records, revisions_with_inputs
from evalog.projections.erasure.traces import (
    RecordSource,
    deleted_traces_containing,
    known_traces,
    records_of_traces,
    source_traces,
    traces_of_user,
)
from evalog.projections.filters.sql import IDS_PER_QUERY
from evalog.projections.storage.tables import Tables
from evalog.projections.traces.parts import stored_parts
from evalog.schemas.encoding import codec
from evalog.schemas.events.datasets import CommitPart, RecordsEdited
from evalog.schemas.events.erasure import ErasureKind
from evalog.schemas.sequences import batches
from evalog.schemas.values import loads
from evalog.server.erasure.policy import ErasedRecords, ErasurePlan
from evalog.server.erasure.run_search import RunSearch
from evalog.streams.logs.base import DATASET_EDITS
from evalog.streams.logs.topic import Topic
from evalog.streams.traces.assembly import assemble


def stored_head(tables: Tables, edits: Topic, dataset_id: str) -> CommitRow:
    position = tables.checkpoints.position(DATASET_EDITS, edits.partition_of(dataset_id))
    return Commits(tables, dataset_id, position).head()


class ErasurePlanner:
    """`edits` is the topic `dataset-edits`."""

    def __init__(self, tables: Tables, edits: Topic) -> None:
        self._tables = tables
        self._edits = edits

    def plan(self, kind: ErasureKind, target: str, dataset_id: str | None, time: int) -> ErasurePlan:
        """`time` is when the erasure was requested. Runs count as running as of then, since none can renew its
        lease while writes are paused.
        """
        tables, plan = self._tables, ErasurePlan()
        if dataset_id is None:
            plan.user_id = target if kind == "user" else None
            plan.named_traces = self._traces_of_user(target) if kind == "user" else {target}
            links = records_of_traces(tables, plan.named_traces)
            for dataset, ids in _by_dataset(link for link in links if link.is_made).items():
                plan.records[dataset] = self._records(dataset, ids)
            traces = set(plan.named_traces)
        elif kind == "record":
            plan.records[dataset_id] = self._records(dataset_id, {target})
            traces = source_traces(tables, dataset_id, target)
        else:
            plan.whole_dataset = dataset_id
            plan.record_count = stored_head(self._tables, self._edits, dataset_id).read_state().next_seq
            traces = source_traces(tables, dataset_id, None)
        plan.record_count += sum(len(records.ids) for records in plan.records.values())
        runs = RunSearch(tables, plan.records, plan.whole_dataset, time)
        plan.trace_ids = known_traces(tables, runs.follow(traces))
        plan.lines, plan.running = runs.numbers(), runs.running()
        plan.kept = {
            link
            for link in records_of_traces(tables, plan.trace_ids)
            if link.dataset_id != plan.whole_dataset
            and link.record_id not in plan.records.get(link.dataset_id, ErasedRecords()).ids
        }
        return plan

    def _traces_of_user(self, user_id: str) -> set[str]:
        found = traces_of_user(self._tables, user_id)
        for some in batches(deleted_traces_containing(self._tables, user_id), IDS_PER_QUERY):
            for trace_id, parts in stored_parts(self._tables, some).items():
                undeleted = [part for part in parts if part.kind != "deletion"]
                if (trace := assemble(undeleted)) and trace.user_id == user_id:
                    found.add(trace_id)
        return found

    def _records(self, dataset_id: str, record_ids: set[str]) -> ErasedRecords:
        records, revisions = (
            ErasedRecords(),
            Revisions.at_head(self._tables, stored_head(self._tables, self._edits, dataset_id)),
        )
        for revision in revisions_of_records(revisions, record_ids):
            records.ids.add(revision.record_id)
            inputs_hash = unpack_ledger(revision.ledger).inputs_hash
            # A deletion's revision has the hash of the inputs but not their text, so an earlier text is kept.
            records.inputs[inputs_hash] = records.inputs.get(inputs_hash) or loads(revision.inputs)
        others = defaultdict(list)
        for record_id, offset, position in revisions_with_inputs(revisions, list(map(crc32, records.inputs))):
            if record_id not in records.ids:
                others[offset].append(position)
        for offset, positions in others.items():
            records.spared |= self._places(self._edits.partition_of(dataset_id), offset, positions)
        return records

    def _places(self, partition: int, offset: int, positions: list[int]) -> set[tuple[int, int]]:
        """The offset and index of the change at each position in a commit, which may be in one of its parts."""
        commit = codec.decode(self._edits.encoded_at(partition, offset))
        if not isinstance(commit, RecordsEdited):
            return set()
        offsets = [ref.offset for ref in commit.parts]
        parts = (codec.decode(self._edits.encoded_at(partition, each)) for each in offsets)
        firsts = accumulate((len(part.changes) for part in parts if isinstance(part, CommitPart)), initial=0)
        starts = list(zip(firsts, [*offsets, offset], strict=True))
        return {
            next((at, position - first) for first, at in reversed(starts) if first <= position)
            for position in positions
        }


def _by_dataset(links: Iterable[RecordSource]) -> dict[str, set[str]]:
    record_ids = defaultdict(set)
    for link in links:
        record_ids[link.dataset_id].add(link.record_id)
    return record_ids
