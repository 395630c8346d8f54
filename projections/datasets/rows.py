"""The rows of the dataset tables."""

import msgspec

from evalog.schemas.api.datasets import JsonSchemas, Version
from evalog.schemas.hashes import first_chain, format_digest
from evalog.schemas.names import to_datetime
from evalog.schemas.records import Record
from evalog.schemas.values import loads


class Ledger(msgspec.Struct, array_like=True, gc=False):
    """All that the fold knows of a record's content, which is why the text can be erased."""

    inputs_hash: bytes = b""
    outputs_hash: bytes = b""
    expectation_hashes: dict[str, bytes] = {}
    tag_hashes: dict[str, bytes] = {}
    # When each captured expectation was logged. A key that is present but not listed is a person's.
    expectation_times: dict[str, int] = {}
    former_inputs: tuple[bytes, ...] = ()
    # The content hash in the version before this revision's.
    previous_hash: bytes = b""


pack_ledger = msgspec.msgpack.Encoder().encode
unpack_ledger = msgspec.msgpack.Decoder(Ledger).decode


class Revision(msgspec.Struct, gc=False):
    dataset_id: str
    seq: int
    log_offset: int
    position: int
    version: int
    record_id: str
    inputs: str
    expectations: str
    outputs: str
    tags: str
    source: str
    change_source: str
    create_time: int
    created_by: str
    update_time: int
    updated_by: str
    content_hash: bytes
    ledger: bytes
    inputs_key: int
    id_key: int
    size: int

    def to_record(self) -> Record:
        return Record(
            dataset_record_id=self.record_id,
            inputs=loads(self.inputs),
            expectations=loads(self.expectations),
            outputs=loads(self.outputs),
            tags=loads(self.tags),
            source=loads(self.source),
            create_time=to_datetime(self.create_time),
            created_by=self.created_by,
            last_update_time=to_datetime(self.update_time),
            last_updated_by=self.updated_by,
        )


class TraceCopy(msgspec.Struct, gc=False):
    trace_id: str
    dataset_id: str
    log_offset: int
    position: int
    record_id: str
    rule_id: str
    added: bool
    time: int
    redact: bool
    redact_patterns: list[str]
    copy_hash: bytes
    copy: str
    user_hash: bytes


class CaptureTally(msgspec.Struct, frozen=True):
    """How many records a rule has added: in all, and on `day` (UTC, days since 1970)."""

    total: int = 0
    day: int = 0
    today: int = 0

    def on(self, day: int) -> "CaptureTally":
        return self if day == self.day else CaptureTally(self.total, day, 0)

    def room(self, max_per_day: int | None, max_total: int | None) -> float:
        limits = ((max_per_day, self.today), (max_total, self.total))
        return min((cap - used for cap, used in limits if cap is not None), default=float("inf"))


class DatasetState(msgspec.Struct, omit_defaults=True):
    """What the next commit needs to know, beyond the columns of the last one."""

    next_seq: int = 0
    # The greatest `size` of any revision.
    largest: int = 0
    changed_at: int = 0
    changed_by: str = ""
    schema_revision: int = 0
    inputs_schema: str = ""
    expectations_schema: str = ""
    labels: dict[str, int] = {}
    captured: dict[str, CaptureTally] = {}
    # Offsets of large commits that wrote revisions and then made no version.
    abandoned: list[int] = []
    # The newest version that an erasure may have blanked records in.
    erased_until: int = 0

    def json_schemas(self) -> JsonSchemas:
        return JsonSchemas(loads(self.inputs_schema or "null"), loads(self.expectations_schema or "null"))


class CommitRow(msgspec.Struct):
    """A commit's outcome and the dataset after it. The newest one is the dataset's head."""

    dataset_id: str
    log_offset: int = -1
    commit_id: str = ""
    request_hash: str = ""
    action: str = ""
    time: int = 0
    actor: str = ""
    actor_verified: bool = False
    origin: str = ""
    message: str = ""
    rule: str = ""
    label: str = ""
    target: int = -1
    error: str = ""
    changed: bool = False
    version: int = 0
    added: int = 0
    updated: int = 0
    removed: int = 0
    skipped: int = 0
    records: int = 0
    digest: str = format_digest(0)
    chain: str = ""
    state: str = "{}"

    @classmethod
    def empty(cls, dataset_id: str) -> "CommitRow":
        return cls(dataset_id, chain=first_chain(dataset_id))

    @property
    def made_version(self) -> bool:
        return bool(self.added or self.updated or self.removed)

    def read_state(self) -> DatasetState:
        return msgspec.json.decode(self.state, type=DatasetState)

    def to_version(self) -> Version:
        return Version(
            number=self.version,
            time=to_datetime(self.time),
            actor=self.actor,
            actor_verified=self.actor_verified,
            origin=self.origin,
            message=self.message,
            added=self.added,
            updated=self.updated,
            removed=self.removed,
            records=self.records,
            digest=self.digest,
            chain=self.chain,
            commit_id=self.commit_id,
            rule=self.rule or None,
            skipped=self.skipped,
        )
