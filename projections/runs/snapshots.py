"""The `flow_snapshots` table, which holds the files of each flow that was run.

A row's key is the digest of its content, so it never changes and can be read without regard to checkpoints.
"""

import msgspec

from evalog.projections.storage.clickhouse import Database
from evalog.schemas.api.runs import FlowFiles
from evalog.schemas.errors import NotFoundError
from evalog.schemas.events.runs import FlowPinned

_WITH_DIGEST = "FROM flow_snapshots WHERE digest = {digest:String} LIMIT 1"


class _SnapshotRow(msgspec.Struct):
    digest: str
    content: bytes


def write_snapshot(database: Database, event: FlowPinned) -> None:
    content = msgspec.msgpack.encode(FlowFiles(event.files, event.omitted))
    database.insert("flow_snapshots", [_SnapshotRow(event.digest, content)])


def has_snapshot(database: Database, digest: str) -> bool:
    return bool(database.query(f"SELECT 1 {_WITH_DIGEST}", {"digest": digest}))


def read_snapshot(database: Database, digest: str) -> FlowFiles:
    for row in database.select(_SnapshotRow, _WITH_DIGEST, {"digest": digest}):
        return msgspec.msgpack.decode(row.content, type=FlowFiles)
    raise NotFoundError(f"no flow has been pinned with the digest {digest!r}")
