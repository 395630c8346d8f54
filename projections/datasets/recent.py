"""The revisions that the fold wrote last, so that changing those records again costs no query."""

from collections.abc import Iterable
from zlib import crc32

from evalog.projections.datasets.revisions import RecordIndex
from evalog.projections.datasets.rows import Revision, unpack_ledger
from evalog.projections.seen import SeenKeys, text_key
from evalog.schemas.events.datasets import RecordChange


class RecentRevisions:
    """Of one dataset. Each is its record's newest, as long as every revision written is added."""

    def __init__(self) -> None:
        self._by_id: dict[str, Revision] = {}
        self._by_inputs_key: dict[int, Revision] = {}

    def add(self, revisions: list[Revision]) -> None:
        self._by_id.update({row.record_id: row for row in revisions})
        self._by_inputs_key.update({row.inputs_key: row for row in revisions})

    def index_for(self, changes: Iterable[RecordChange], seen: SeenKeys) -> RecordIndex | None:
        """The records that the changes name, if all are here. It lacks records that only used to have the inputs."""
        found: dict[str, Revision] = {}
        for change in changes:
            if change.record_id and text_key(change.record_id) in seen:
                if not (row := self._by_id.get(change.record_id)):
                    return None
                found[row.record_id] = row
            if change.inputs_hash and (key := crc32(change.inputs_hash)) in seen:
                row = self._by_inputs_key.get(key)
                is_holder = row and row.content_hash and self._by_id[row.record_id] is row
                if not (row and is_holder and unpack_ledger(row.ledger).inputs_hash == change.inputs_hash):
                    return None
                found[row.record_id] = row
        return RecordIndex(found.values())
