"""Working out all that an erasure must blank."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import accumulate
from zlib import crc32

from evalog.projections import erasure as find
from evalog.projections.datasets.commits import Commits
from evalog.projections.datasets.revisions import Revisions
from evalog.projections.datasets.rows import unpack_ledger
from evalog.projections.runs.states import RunQuery, find_runs
from evalog.projections.store import Tables
from evalog.projections.traces.parts import in_batches, stored_parts
from evalog.schemas import codec
from evalog.schemas.api.runs import RunInfo
from evalog.schemas.events.datasets import CommitPart, RecordsEdited
from evalog.schemas.events.erasure import ErasureKind
from evalog.schemas.hashes import hash_of
from evalog.schemas.names import now_ms
from evalog.schemas.values import loads
from evalog.streams.events import Topic
from evalog.streams.logs.base import DATASET_EDITS, RESULTS
from evalog.streams.traces import assemble

_ALL = 1 << 31


@dataclass
class Records:
    """Some records of one dataset. A change that names no id is theirs if it has inputs that they had."""

    ids: set[str] = field(default_factory=set)
    inputs_hashes: set[bytes] = field(default_factory=set)
    # Changes with such inputs that went to other records, each as its message's offset and its index there.
    spared: set[tuple[int, int]] = field(default_factory=set)


@dataclass
class Plan:
    whole_dataset: str | None = None
    user_id: str | None = None
    records: dict[str, Records] = field(default_factory=dict)
    record_count: int = 0
    trace_ids: set[str] = field(default_factory=set)
    # The traces whose every contribution to a dataset goes. Of the others, datasets lose only their copies.
    origins: set[str] = field(default_factory=set)
    # Links from the traces to records that stay.
    kept: set[find.Link] = field(default_factory=set)
    lines: dict[str, set[int]] = field(default_factory=dict)
    # Runs that may yet report more of the text.
    running: list[RunInfo] = field(default_factory=list)

    @property
    def line_count(self) -> int:
        return sum(map(len, self.lines.values()))


class Planner:
    """`edits` is the topic `dataset-edits`."""

    def __init__(self, tables: Tables, edits: Topic) -> None:
        self._tables = tables
        self._edits = edits

    def plan(self, kind: ErasureKind, target: str, dataset_id: str | None) -> Plan:
        tables, plan = self._tables, Plan()
        if dataset_id is None:
            plan.user_id = target if kind == "user" else None
            plan.origins = self._traces_of_user(target) if kind == "user" else {target}
            links = find.links_of_traces(tables, plan.origins)
            for dataset, ids in _by_dataset(link for link in links if link.is_made).items():
                plan.records[dataset] = self._records(dataset, ids)
            traces = set(plan.origins)
        elif kind == "record":
            plan.records[dataset_id] = self._records(dataset_id, {target})
            traces = find.source_traces(tables, dataset_id, target)
        else:
            plan.whole_dataset = dataset_id
            plan.record_count = self._commits(dataset_id).head().read_state().next_seq
            traces = find.source_traces(tables, dataset_id, None)
        plan.record_count += sum(len(records.ids) for records in plan.records.values())
        plan.trace_ids = find.known_traces(tables, traces | self._add_runs(plan, traces))
        plan.kept = {
            link
            for link in find.links_of_traces(tables, plan.trace_ids)
            if link.dataset_id != plan.whole_dataset
            and link.record_id not in plan.records.get(link.dataset_id, Records()).ids
        }
        return plan

    def _traces_of_user(self, user_id: str) -> set[str]:
        found = find.traces_of_user(self._tables, user_id)
        for some in in_batches(find.deleted_traces_naming(self._tables, user_id)):
            for trace_id, parts in stored_parts(self._tables, some).items():
                undeleted = [part for part in parts if part.kind != "deletion"]
                if (trace := assemble(undeleted)) and trace.user_id == user_id:
                    found.add(trace_id)
        return found

    def _commits(self, dataset_id: str) -> Commits:
        position = self._tables.checkpoints.position(DATASET_EDITS, self._edits.partition_of(dataset_id))
        return Commits(self._tables, dataset_id, position)

    def _records(self, dataset_id: str, record_ids: set[str]) -> Records:
        records, revisions = Records(), Revisions.at_head(self._tables, self._commits(dataset_id).head())
        for revision in find.revisions_of_records(revisions, record_ids):
            records.ids.add(revision.record_id)
            records.inputs_hashes.add(unpack_ledger(revision.ledger).inputs_hash)
        others = defaultdict(list)
        for record_id, offset, position in find.holders(revisions, list(map(crc32, records.inputs_hashes))):
            if record_id not in records.ids:
                others[offset].append(position)
        for offset, positions in others.items():
            records.spared |= self._places(self._edits.partition_of(dataset_id), offset, positions)
        return records

    def _places(self, partition: int, offset: int, positions: list[int]) -> set[tuple[int, int]]:
        """Where a commit's changes are, since those of a large one are spread over its parts."""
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

    def _add_runs(self, plan: Plan, trace_ids: set[str]) -> set[str]:
        """Adds the lines that used the records or the traces, and returns the traces that those lines made."""
        tables = self._tables
        positions = {at: each.next_offset for at, each in tables.checkpoints.of(RESULTS).items()}
        newest_first = find_runs(tables, positions, RunQuery(), None, _ALL, now_ms())
        runs = [state.info for state in reversed(newest_first)]
        used = {run.run_id: run.dataset.dataset_id for run in runs if run.dataset}
        whole = [run_id for run_id, dataset_id in used.items() if dataset_id == plan.whole_dataset]
        lines = find.lines_of_traces(tables, trace_ids) | find.lines_of_runs(tables, whole)
        if plan.whole_dataset:
            lines |= find.lines_of_records(tables, plan.whole_dataset, None)
        for dataset_id, records in plan.records.items():
            lines |= find.lines_of_records(tables, dataset_id, records.ids)
        numbers: dict[str | None, set[int]] = defaultdict(set)
        for line in lines:
            numbers[line.run_id].add(line.number)
        for run in runs:
            paired = plan.records.get(used.get(run.run_id, ""))
            more = self._derived_lines(run, numbers.get(run.base_run_id, set()), paired)
            lines |= more
            numbers[run.run_id].update(line.number for line in more)
            if numbers[run.run_id]:
                plan.lines[run.run_id] = numbers[run.run_id]
            if run.status == "running" and (
                paired or run.run_id in whole or numbers[run.run_id] or numbers.get(run.base_run_id)
            ):
                plan.running.append(run)
        return {line.trace_id for line in lines if line.trace_id} | find.traces_of_runs(tables, whole)

    def _derived_lines(self, run: RunInfo, of_base: set[int], records: Records | None) -> set[find.Line]:
        """An evaluation's line has the number and the record id of its base line, whatever it was paired with."""
        lines = set()
        if of_base:
            lines = {
                line for line in find.lines_of_runs(self._tables, [run.run_id]) if line.number in of_base
            }
        if records and run.base_run_id:
            for line, inputs in find.paired_inputs(self._tables, run.run_id):
                if hash_of("inputs", loads(inputs)) in records.inputs_hashes:
                    lines.add(line)
        return lines


def _by_dataset(links: Iterable[find.Link]) -> dict[str, set[str]]:
    record_ids = defaultdict(set)
    for link in links:
        record_ids[link.dataset_id].add(link.record_id)
    return record_ids
