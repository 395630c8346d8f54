"""Datasets, versions and history as the API shows them."""

from datetime import datetime
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from evalog.schemas.events.base import MessageRef
from evalog.schemas.records import Record, RecordInput
from evalog.schemas.values import JsonObject

VersionNumber = Annotated[int, Meta(ge=0, lt=1 << 32)]
ChangeKind = Literal["added", "updated", "removed"]
Action = Literal["create", "edit", "restore", "label", "schema", "describe", "delete", "undelete", "erase"]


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
    # Edits that were left out because they match the base version of a record that has changed since.
    skipped: int = 0
    # Traces that were left out because only redaction made their inputs the same as a record's.
    clashed: int = 0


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


class NewDataset(msgspec.Struct, forbid_unknown_fields=True):
    """A client that makes the `dataset_id` can repeat the request safely."""

    name: str
    dataset_id: Annotated[str, Meta(pattern=r"^d-[0-9a-f]{32}\Z")] | None = None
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


class Edit(RecordInput, gc=False, omit_defaults=True):
    """One step of a commit.

    merge: match by id, else by inputs, else add; expectations and tags merge key by key.
    put: the same, but the fields given replace the record's.
    patch and update: as merge and put, for a record that must exist.
    copy: as merge, but the lineage fields given are kept, for records that come from another system.
    delete: remove the record with this id. discard: the same, but an unknown id is no error.
    trace: add a redacted record made from the trace that `source` names; the other fields are its mapping.
    """

    op: Literal["merge", "put", "patch", "update", "copy", "delete", "discard", "trace"] = "merge"
    # Keys to take out, such as "tags.team".
    remove: list[str] | None = None
    # For a trace: the span that its mapping reads, and patterns to redact on top of the usual ones.
    span: str | None = None
    redact_patterns: list[str] | None = None


class CommitOptions(msgspec.Struct, forbid_unknown_fields=True, kw_only=True):
    """Repeating a request with the same `commit_id` gives the first outcome."""

    commit_id: Annotated[str, Meta(min_length=1, max_length=255)] | None = None
    message: str = ""
    expected_version: VersionNumber | None = None


class PartsUpload(msgspec.Struct, forbid_unknown_fields=True):
    """Edits of a commit too large for one request. `first_index` numbers them in error messages."""

    edits: list[Edit]
    first_index: int = 0


class CommitRequest(CommitOptions, kw_only=True):
    """Applies the uploaded `parts`, then `edits`, as one version."""

    edits: list[Edit] = []
    parts: list[MessageRef] = []
    first_index: int = 0
    base_version: VersionNumber | None = None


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
