"""Giving a split to each record that has none."""

from dataclasses import dataclass
from functools import cache
from typing import Any

from msgspec.structs import replace

from evalog.projections.datasets.reading.records import RecordQuery
from evalog.projections.datasets.reading.splits import SplitReader
from evalog.schemas.api.datasets import CommitReply
from evalog.schemas.api.splits import BY_CONVERSATION, AssignSplits, SplitCounts
from evalog.schemas.encoding.changes import to_change
from evalog.schemas.errors import InvalidInputError
from evalog.schemas.events.datasets import Commit, RecordChange, RecordsEdited
from evalog.schemas.records import RecordInput
from evalog.schemas.splits import SPLIT_TAG, SplitDraw
from evalog.server.access.caller import Caller
from evalog.server.datasets.dataset_log import DatasetLog
from evalog.server.datasets.open_dataset import OpenDataset
from evalog.server.datasets.service import Datasets
from evalog.server.datasets.writing.service import DatasetWrites
from evalog.server.wiring import Service


@dataclass
class Splits(Service):
    _datasets: Datasets
    _dataset_log: DatasetLog
    _writes: DatasetWrites

    def counts(self, dataset_id: str, version: str | None, group_by: str) -> SplitCounts:
        dataset = self._datasets.open(dataset_id)
        return SplitReader(dataset.tables, dataset.head, dataset.resolve(version)).counts(group_by)

    def assign(self, caller: Caller, dataset_id: str, request: AssignSplits) -> CommitReply:
        """A record whose group has a split already joins it, whatever the shares are."""

        @cache
        def tagging(split: str) -> RecordChange:
            return to_change(RecordInput(tags={SPLIT_TAG: split}), "edit")

        def build(dataset: OpenDataset, header: dict[str, Any]) -> Commit:
            draw = SplitDraw(request.shares)
            reader = SplitReader(dataset.tables, dataset.head, dataset.head.version)
            known = reader.splits_of_groups(request.group_by)
            if request.group_by != BY_CONVERSATION:
                _require_a_value(dataset, request.group_by)
            # With the base version, a split that someone sets meanwhile is a conflict and is not overwritten.
            commit = RecordsEdited(**header, base_version=dataset.head.version)
            for records in reader.unassigned(request.group_by):
                changes = (
                    replace(tagging(known.get(group) or draw.of(group, inputs_hash)), record_id=record_id)
                    for record_id, group, inputs_hash in records
                )
                self._dataset_log.extend(commit, changes)
            return commit

        shares = ", ".join(f"{name} {share * 100:g}%" for name, share in request.shares.items())
        request = replace(request, message=request.message or f"Assign splits: {shares}")
        return self._writes.commit(caller, dataset_id, request, build)


def _require_a_value(dataset: OpenDataset, group_by: str) -> None:
    """A misspelt field would put every record on its own, and nobody would notice."""
    if dataset.head.records and not dataset.at(None).count(RecordQuery(f"{group_by} IS NOT NULL")):
        raise InvalidInputError(f"no record has {group_by}, so it cannot group them", field="group_by")
