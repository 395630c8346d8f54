"""Datasets, versions and history as the API shows them."""

import re
from datetime import datetime
from typing import Annotated, Any, Literal

import msgspec
from msgspec import UNSET, Meta, UnsetType

from evalog.schemas.events.base import MessageRef
from evalog.schemas.events.datasets import Reason
from evalog.schemas.records import Record, RecordInput
from evalog.schemas.values import JsonObject

DATASET_ID = re.compile(r"^d-[0-9a-f]{32}\Z")

VersionNumber = Annotated[int, Meta(ge=0, lt=1 << 32)]
ChangeKind = Literal["added", "updated", "removed"]
Action = Literal["create", "edit", "restore", "label", "schema", "describe", "delete", "undelete", "erase"]
# What to do where both sides changed a value: refuse the commit, apply the edit, or keep what the record has.
OnConflict = Literal["refuse", "mine", "theirs"]


class EditNote(msgspec.Struct):
    """An edit that was not simply applied, and why. `message` says it all in words."""

    # The edit's number in its commit, from 0.
    index: int
    reason: Reason
    dataset_record_id: str
    # The start of the record's question, or of whatever else its inputs hold.
    question: str
    # The values in question, such as "tags.team". There are none if the note is about the whole record.
    fields: list[str]
    # The record's last change before this commit.
    deleted: bool
    changed_by: str
    version: int
    message: str
    # For an import, where the row is in the file, such as "line 4".
    place: str = ""


class Version(msgspec.Struct):
    """A state of a dataset and the commit that made it. A write that changed nothing has zero counts."""

    number: int
    time: datetime
    actor: str
    actor_verified: bool
    origin: str
    message: str
    added: int
    updated: int
    removed: int
    records: int
    digest: str
    chain: str
    commit_id: str = ""
    # The name of the capture rule that made it.
    rule: str | None = None
    # Edits that were not applied, or only in part.
    skipped: int = 0
    # Traces that were left out because only redaction made their inputs the same as a record's.
    clashed: int = 0
    # In the reply to a write: the first notes of each reason, and the number of the others.
    notes: list[EditNote] = []
    more_notes: int = 0


class JsonSchemas(msgspec.Struct, forbid_unknown_fields=True):
    inputs: JsonObject | None = None
    expectations: JsonObject | None = None


class DatasetInfo(msgspec.Struct):
    """`version`, `records`, `digest` and `chain` are those of the version asked for, else the newest."""

    dataset_id: str
    name: str
    namespace: str
    description: str
    source: str
    tags: dict[str, str]
    experiments: list[str]
    deleted: bool
    create_time: datetime
    created_by: str
    last_update_time: datetime
    last_updated_by: str
    version: int
    records: int
    digest: str
    chain: str
    labels: dict[str, int]
    json_schemas: JsonSchemas
    created_by_verified: bool = False
    # An erased dataset is deleted for good.
    erased: bool = False


class NewDataset(msgspec.Struct, forbid_unknown_fields=True):
    """A client that makes the `dataset_id` can repeat the request safely."""

    name: str
    dataset_id: Annotated[str, Meta(pattern=DATASET_ID.pattern)] | None = None
    experiments: list[str] = []
    tags: dict[str, str] = {}
    description: str = ""
    source: str = ""
    json_schemas: JsonSchemas = msgspec.field(default_factory=JsonSchemas)


class DatasetUpdate(msgspec.Struct, forbid_unknown_fields=True):
    """A null tag is removed."""

    description: str | None = None
    tags: dict[str, str | None] = {}
    link_experiments: list[str] = []
    unlink_experiments: list[str] = []


class Undelete(msgspec.Struct, forbid_unknown_fields=True):
    name: str | None = None


class SeenRecord(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    """A record as an edit's author saw it. A field that is left out is taken to be as it is now."""

    inputs: JsonObject | None = None
    expectations: JsonObject | None = None
    outputs: Any | UnsetType = UNSET
    tags: JsonObject | None = None


class Edit(RecordInput, gc=False, omit_defaults=True):
    """One step of a commit.

    merge: match by id, else by inputs, else add; expectations and tags merge key by key.
    put: the same, but the fields given replace the record's.
    patch and update: as merge and put, for a record that must exist.
    copy: as merge, but the lineage fields given are kept, for records that come from another system.
    cells: as merge, but inputs and outputs merge key by key too, as the columns of a file do.
    delete: remove the record with this id. discard: the same, but an unknown id is no error.
    trace: add a redacted record made from the trace that `source` names; the other fields are its mapping.

    An edit with `seen` or `base_version` is merged, key by key, with what others have changed since.
    """

    op: Literal["merge", "put", "patch", "update", "copy", "cells", "delete", "discard", "trace"] = "merge"
    # Keys to take out, such as "tags.team". For cells, also keys of inputs and outputs, or a field's name for all of
    # its keys that are not given. If no outputs are given, "outputs" removes only outputs that have no keys.
    remove: list[str] | None = None
    # For a trace: the span that its mapping reads, and patterns to redact on top of the usual ones.
    span: str | None = None
    redact_patterns: list[str] | None = None
    # The record as the author saw it, by its values or by the version that they read it from.
    seen: SeenRecord | None = None
    base_version: VersionNumber | None = None
    on_conflict: OnConflict | None = None
    # For cells: a name for this copy of a sheet that was exported at `base_version`. What its earlier imports
    # changed counts as seen.
    sheet: Annotated[str, Meta(max_length=255)] | None = None


class CommitOptions(msgspec.Struct, forbid_unknown_fields=True, kw_only=True):
    """Repeating a request with the same `commit_id` gives the first outcome."""

    commit_id: Annotated[str, Meta(min_length=1, max_length=255)] | None = None
    message: str = ""
    expected_version: VersionNumber | None = None


class PartsUpload(msgspec.Struct, forbid_unknown_fields=True):
    """Edits of a commit too large for one request. `first_index` numbers them in error messages."""

    edits: list[Edit]
    first_index: int = 0
    base_version: VersionNumber | None = None
    on_conflict: OnConflict | UnsetType | None = UNSET


class CommitRequest(CommitOptions, kw_only=True):
    """Applies the uploaded `parts`, then `edits`, as one version.

    `base_version` and `on_conflict` hold for each of the `edits` that has none of its own.
    """

    edits: list[Edit] = []
    parts: list[MessageRef] = []
    first_index: int = 0
    base_version: VersionNumber | None = None
    # These are unset by default, so that a request of an earlier release keeps its hash.
    on_conflict: OnConflict | UnsetType | None = UNSET
    # Any digest of the edits that were uploaded. Merged parts depend on the records of the moment, so a repeat of the
    # commit is known by this instead.
    parts_digest: str | UnsetType = UNSET


class RestoreRequest(CommitOptions, kw_only=True):
    version: VersionNumber | str
    base_version: VersionNumber | None = None


class LabelRequest(CommitOptions, kw_only=True):
    """A null version removes the label."""

    label: str
    version: VersionNumber | str | None


class SchemaRequest(CommitOptions, kw_only=True):
    json_schemas: JsonSchemas


class CommitReply(msgspec.Struct):
    """`version` is null, with status 202, when the commit is durable but not yet visible."""

    commit_id: str
    version: Version | None


class RecordPage(msgspec.Struct):
    """Pass `next_page` back, with the same query, for the next page of the same version."""

    version: int
    records: list[Record]
    next_page: str | None


class Count(msgspec.Struct):
    count: int


class Change(msgspec.Struct):
    """How one record differs between two versions. `fields` names what differs, such as "tags.team"."""

    kind: ChangeKind
    dataset_record_id: str
    before: Record | None
    after: Record | None
    fields: list[str]


class ChangePage(msgspec.Struct):
    changes: list[Change]
    next_page: str | None


class RecordEvent(Change):
    """A change in the history of one record, with its version and where it came from."""

    version: Version
    source: JsonObject


class FieldBlame(msgspec.Struct):
    """The change that gave a field the value it has."""

    field: str
    value: Any
    version: Version
    source: JsonObject


class LogEntry(msgspec.Struct):
    """Something that happened to a dataset. `detail` is a label, a name, or what else the action needs."""

    time: datetime
    actor: str
    actor_verified: bool
    action: Action
    message: str = ""
    detail: str = ""
    # The version that was restored, or that a label was moved to.
    target: int | None = None
    # The version that the action made.
    version: Version | None = None


class LogPage(msgspec.Struct):
    entries: list[LogEntry]
    next_page: str | None


class InferredSchema(msgspec.Struct):
    """The JSON types found under each top-level key. `outputs` has the key "" for a value that is no object."""

    inputs: dict[str, list[str]]
    expectations: dict[str, list[str]]
    outputs: dict[str, list[str]]
    tags: dict[str, list[str]]


class VerifyRequest(msgspec.Struct, forbid_unknown_fields=True):
    expect: str | None = None


class Verification(msgspec.Struct):
    """`expected_version` is the version whose chain is the expected one."""

    version: int
    records: int
    digest: str
    chain: str
    expected_version: int | None = None


class Experiment(msgspec.Struct):
    experiment_id: str
    name: str
    create_time: datetime


class NewExperiment(msgspec.Struct, forbid_unknown_fields=True):
    name: str
