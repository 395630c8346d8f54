"""Giving splits to the records that a rule adds."""

from collections.abc import Mapping, Sequence

from evalog.formats.traces.content.json_text import as_text
from evalog.projections.datasets.reading.splits import SplitReader
from evalog.projections.datasets.rows import CommitRow
from evalog.projections.storage.clickhouse import Database
from evalog.schemas.api.splits import BY_CONVERSATION
from evalog.schemas.encoding.changes import to_change
from evalog.schemas.errors import InvalidInputError
from evalog.schemas.records import RecordInput
from evalog.schemas.splits import SESSION_TAG, SPLIT_TAG, SplitDraw
from evalog.schemas.traces import RecordMapping
from evalog.server.datasets.writing.trace_records import TraceRecord


def check_rule_splits(shares: Mapping[str, float], mapping: RecordMapping) -> None:
    SplitDraw(shares)
    if SPLIT_TAG in mapping.tags:
        raise InvalidInputError(
            f"the mapping sets the tag {SPLIT_TAG!r}, so the rule cannot assign splits too"
        )


def give_splits(
    database: Database, head: CommitRow, shares: Mapping[str, float], added: Sequence[TraceRecord]
) -> None:
    """Tags each record, and its change, with the split that `assign_splits` would give it."""
    draw = SplitDraw(shares)
    sessions = [as_text((made.record.tags or {}).get(SESSION_TAG, "")) for made in added]
    wanted = set(filter(None, sessions))
    known = (
        SplitReader(database, head, head.version).splits_of_groups(BY_CONVERSATION, wanted) if wanted else {}
    )
    for made, session in zip(added, sessions, strict=True):
        split = known.get(session) or draw.of(session, made.change.inputs_hash)
        made.record.tags = (made.record.tags or {}) | {SPLIT_TAG: split}
        tagged = to_change(RecordInput(tags=made.record.tags), "capture")
        made.change.tags, made.change.tag_hashes = tagged.tags, tagged.tag_hashes
