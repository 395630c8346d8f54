"""Events of the `dataset-edits` topic."""

from typing import Literal

import msgspec

from evalog.schemas.events.base import Actor, Event, MessageRef

# upsert: match by id, else by inputs, else add. edit: the id must exist. capture: see TraceEvidence.
# discard: delete, but an unknown id is no error.
Operation = Literal["upsert", "edit", "delete", "discard", "capture"]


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

    base_version: int | None = None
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
