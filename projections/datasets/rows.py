"""The rows of the dataset tables, and the terms that the rest of this package uses.

A commit is one atomic write to a dataset. It always gets a row in `commits`, and it makes a new version if it
changes any record. The newest row is the dataset's head. Each change to a record adds a row to `revisions`,
and version n consists of each record's last revision with `version <= n`.

- `seq` numbers a dataset's records in the order in which they were added. All revisions of a record share it.
- `log_offset` is the commit's offset in the log, and `position` is the index of a change within its commit.
- A record's ledger holds a hash of each of its values. The fold compares only these hashes, never the text,
  so an erasure can blank the text in the log and a replay still reaches the same versions.
- A large commit writes its revisions before its outcome is known. If it then makes no version, it is
  abandoned: its offset is listed in `DatasetState.abandoned`, and every query leaves its rows out.
"""

import msgspec

from evalog.schemas.api.datasets import JsonSchemas, Version
from evalog.schemas.chains import ChainLink
from evalog.schemas.events.datasets import Reason
from evalog.schemas.hashes import first_chain, format_digest
from evalog.schemas.names import to_datetime
from evalog.schemas.records import Record
from evalog.schemas.values import loads


class Ledger(msgspec.Struct, array_like=True, gc=False):
    """The hashes of a record's values, and whatever else the fold needs to decide on the record's next change."""

    inputs_hash: bytes = b""
    outputs_hash: bytes = b""
    expectation_hashes: dict[str, bytes] = {}
    tag_hashes: dict[str, bytes] = {}
    # When each captured expectation was logged on its trace. An expectation with no entry was set by a person.
    expectation_times: dict[str, int] = {}
    # The hashes of the inputs that the record had earlier, so that a rule does not capture them again.
    former_inputs: tuple[bytes, ...] = ()
    # The record's content hash in the previous version. It is empty if the record was not in that version.
    previous_hash: bytes = b""


pack_ledger = msgspec.msgpack.Encoder().encode
unpack_ledger = msgspec.msgpack.Decoder(Ledger).decode


class Revision(msgspec.Struct, gc=False):
    """One record after one change. If the change removed the record, `content_hash` is empty."""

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
    # Where this change came from. It is empty in a revision that adds the record, where `source` says the same.
    change_source: str
    create_time: int
    created_by: str
    update_time: int
    updated_by: str
    content_hash: bytes
    ledger: bytes
    # The CRC-32 of the inputs hash and of the record id. They are short keys for finding a record.
    inputs_key: int
    id_key: int
    # The greatest number of characters that the record has had so far.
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
    """A dataset's own copy of a trace that added a record (`added`) or gave it expectations."""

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
    extends: bytes
    joins: str


class SheetRow(msgspec.Struct, gc=False):
    """How a row of an exported sheet differed from the export when the sheet was imported."""

    dataset_id: str
    sheet: str
    # The row's record id or, if it has none, the hash of its inputs.
    row_key: str
    log_offset: int
    position: int
    record_id: str
    cells: bytes


pack_cells = msgspec.msgpack.Encoder().encode
unpack_cells = msgspec.msgpack.Decoder(dict[str, bytes]).decode


class Note(msgspec.Struct, array_like=True):
    """A change that was not simply applied. `fields` is empty if the note is about the whole record."""

    index: int
    reason: Reason
    record_id: str
    fields: list[str]


class Notes(msgspec.Struct):
    """A commit's notes: how many there are of each reason, and the first of each."""

    counts: dict[Reason, int] = {}
    first: list[Note] = []


class CaptureTally(msgspec.Struct, frozen=True):
    """How many records a rule has added in total, and how many on `day` (UTC, in days since 1970)."""

    total: int = 0
    day: int = 0
    today: int = 0

    def on(self, day: int) -> "CaptureTally":
        return self if day == self.day else CaptureTally(self.total, day, 0)

    def room(self, max_per_day: int | None, max_total: int | None) -> float:
        """How many more records the rule may add before it reaches one of its caps."""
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
    # The offsets of large commits that wrote rows and then were rejected or made no version.
    abandoned: list[int] = []
    # Records in versions up to this one may have had text blanked by an erasure.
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
    clashed: int = 0
    records: int = 0
    digest: str = format_digest(0)
    chain: str = ""
    state: str = "{}"
    notes: str = ""
    # What the chain covers besides the fields above. They are empty unless the commit made a version.
    message_hash: str = ""
    changes_hash: str = ""

    @classmethod
    def empty(cls, dataset_id: str) -> "CommitRow":
        return cls(dataset_id, chain=first_chain(dataset_id))

    @property
    def made_version(self) -> bool:
        return bool(self.added or self.updated or self.removed)

    def read_state(self) -> DatasetState:
        return msgspec.json.decode(self.state, type=DatasetState)

    def read_notes(self) -> Notes:
        return msgspec.json.decode(self.notes or "{}", type=Notes)

    def to_link(self) -> ChainLink:
        return ChainLink(**{name: getattr(self, name) for name in ChainLink.__struct_fields__})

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
            clashed=self.clashed,
        )
