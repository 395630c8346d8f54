"""Events of the `dataset-edits` topic."""

from typing import Literal

import msgspec

from evalog.schemas.events.base import Actor, Event, MessageRef

# upsert: match by id, else by inputs, else add. edit: the id must exist. capture: see TraceEvidence.
# discard: delete, but an unknown id is no error. keep: leave the record as it is; only the `basis` counts.
Operation = Literal["upsert", "edit", "delete", "discard", "capture", "keep"]
REMOVALS = ("delete", "discard")

# Why an edit was not simply applied. docs/conflicts.md explains each. A conflict rejects the commit.
Reason = Literal[
    "conflict", "yielded", "overwrote", "put_back", "source_kept", "absent", "outdated", "displaced"
]


class TraceEvidence(msgspec.Struct, gc=False):
    """Comes with a change that was made from a trace. Such a change never overrides a person's edit or a newer
    expectation.
    """

    trace_id: str
    # The redacted trace as JSON or, with `extends`, how it differs from an earlier copy.
    copy: str
    copy_hash: bytes
    expectation_times: dict[str, int]
    # How the trace was redacted, which also holds for whatever comes from it later.
    redact: bool
    redact_patterns: list[str]
    # Lets an erasure find the trace by its user once it has expired. Empty if it has no user.
    user_hash: bytes = b""
    # The `copy_hash` of the earlier copy that this one adds to. Empty if the copy is whole.
    extends: bytes = b""
    # Set if redaction changed the inputs, so that equal inputs no longer prove an equal question. The change may then
    # join only the record with this id, or the one that the trace with this id made earlier in the same commit.
    joins: str = ""


class Lineage(msgspec.Struct, gc=False):
    """Who made and last changed a record in the system that it is copied from, as the copier claims."""

    create_time: int
    created_by: str
    update_time: int
    updated_by: str


class MergeNote(msgspec.Struct, gc=False):
    """Values that were not simply applied. No paths stand for the whole record."""

    reason: Reason
    paths: list[str] = []


class Basis(msgspec.Struct, gc=False):
    """Comes with a change that the server has merged with its record, and says what the server found.

    If another commit changes the record first, only the values in `expected` are applied, and the change conflicts
    if one of those has become something else. A value is named by a path, such as "inputs" or "tags.team".
    """

    # The record's content hash. It is empty if there was no such record.
    record_hash: bytes = b""
    # The hash of each value that the change edits. It is empty if the record lacked that value.
    expected: dict[str, bytes] = {}
    # Whether the change conflicts with any other change to the record.
    whole: bool = False
    notes: list[MergeNote] = []
    # For a new row of a sheet: the record that the sheet once added from the same place, if it lacks that row now.
    displaces: str = ""
    # For an edited row of a sheet: the sheet, the row, and the hash of each value that is no longer as exported.
    sheet: str = ""
    row_key: str = ""
    cells: dict[str, bytes] = {}


class RecordChange(msgspec.Struct, gc=False):
    """One change to one record.

    The fold reads only the hashes; an empty one means "not given", or, for a key, "remove it". The JSON
    texts are just carried into rows, so erasing a change is blanking them.
    """

    operation: Operation
    record_id: str = ""
    inputs_hash: bytes = b""
    inputs: str = ""
    outputs_hash: bytes = b""
    outputs: str = ""
    expectation_hashes: dict[str, bytes] = {}
    expectations: str = ""
    replace_expectations: bool = False
    tag_hashes: dict[str, bytes] = {}
    tags: str = ""
    replace_tags: bool = False
    source_hash: bytes = b""
    source: str = ""
    evidence: TraceEvidence | None = None
    lineage: Lineage | None = None
    basis: Basis | None = None


class CommitPart(Event):
    """Changes of a large commit. They mean nothing until a commit names them."""

    changes: list[RecordChange]


class RuleStamp(msgspec.Struct):
    """The rule that made a commit, with its caps at the time."""

    rule_id: str
    name: str
    max_per_day: int | None
    max_total: int | None


class Commit(Event, kw_only=True):
    """An atomic write to one dataset. The same `commit_id` with another `request_hash` is a conflict."""

    dataset_id: str
    commit_id: str
    request_hash: str
    time: int
    actor: Actor
    origin: str
    message: str = ""
    # Takes the place of a message that has been erased.
    message_hash: bytes = b""
    expected_version: int | None = None
    # The revision of the dataset's JSON Schema that the content was checked against.
    schema_revision: int = 0


class RecordsEdited(Commit, kw_only=True):
    """Applies the changes of `parts`, then `changes`, all or none."""

    # A change that has no `basis` conflicts if its record has changed in any way since this version.
    base_version: int | None = None
    # Whether the outcome lists the changes that had no effect. Commits of earlier releases do not.
    keeps_notes: bool = False
    rule: RuleStamp | None = None
    parts: list[MessageRef] = []
    changes: list[RecordChange] = []


class VersionRestored(Commit, kw_only=True):
    """Makes a new version whose records are those of an earlier one, but for the `erased` ones."""

    version: int
    base_version: int | None = None
    erased: list[str] = []


class LabelMoved(Commit, kw_only=True):
    """Points a label at a version. Null removes the label."""

    label: str
    version: int | None


class SchemaSet(Commit, kw_only=True):
    """Replaces the JSON Schemas, given as JSON text. Empty text means none."""

    inputs: str
    expectations: str


class ContentErased(Commit, kw_only=True):
    """Records that text was blanked in the dataset's earlier events, so that `verify` accepts the blanks.

    With no `keys` it covers all of them. Otherwise it covers the changes whose record id, inputs hash or trace id
    is one of the `keys`.
    """

    keys: list[str] | None
