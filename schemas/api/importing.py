"""Imports as the API shows them: what one would do, and what one did."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from evalog.schemas.api.datasets import (
    ChangeKind,
    CommitOptions,
    CommitReply,
    EditNote,
    Version,
    VersionNumber,
)
from evalog.schemas.limits import MAX_NAME_LENGTH
from evalog.schemas.values import JsonObject, dumps

# What to do about rows that are for one record and give it different values. "refuse" imports nothing. "first" and
# "last" keep that row of each record, and leave out the rows that disagree with it.
OnDisagreement = Literal["refuse", "first", "last"]
CommitId = Annotated[str, Meta(min_length=1, max_length=MAX_NAME_LENGTH)]

_BRIEF_CHARACTERS = 200


def brief(value: object) -> str:
    """A value's JSON, cut short if it is long. Examples hold values in this form, so that replies stay small."""
    text = dumps(value)
    return text if len(text) <= _BRIEF_CHARACTERS else text[: _BRIEF_CHARACTERS - 1] + "…"


class Row(msgspec.Struct):
    """One of the rows that were given. `index` counts from 0, and `place` is for people, such as "line 7"."""

    index: int
    place: str

    @classmethod
    def at(cls, index: int) -> "Row":
        return cls(index, f"record {index + 1}")


class FieldChange(msgspec.Struct):
    """Two values of a field such as "tags.team", each as brief JSON. Null means that there is none."""

    field: str
    before: str | None
    after: str | None


class RepeatedRow(msgspec.Struct):
    """A row for the same record as an earlier row. `differences` has the values on which the two disagree."""

    row: Row
    earlier: Row
    inputs: str
    differences: list[FieldChange]

    def __str__(self) -> str:
        rows = f"{self.earlier.place} and {self.row.place}"
        differences = "; ".join(
            f"{each.field} is {each.before or 'empty'}, then {each.after or 'empty'}"
            for each in self.differences
        )
        return f"{rows}, for {self.inputs}" + (f": {differences}" if differences else "")


class RowCounts(msgspec.Struct, kw_only=True):
    """How many rows were given, and how many of them were for the same record as an earlier row."""

    rows: int = 0
    # Those that only repeat or add to the earlier rows, and the first few of them.
    merged: int = 0
    merges: list[RepeatedRow] = []
    # Those that give a field another value, and the first few of them.
    disagreeing: int = 0
    disagreements: list[RepeatedRow] = []

    def unchanged(self, version: Version) -> int:
        """How many records the rows name and leave as they are, given the version that they made."""
        return self.rows - self.merged - self.disagreeing - version.added - version.updated


class RowChange(msgspec.Struct):
    """What a row does to its record. `fields` is empty for a new record."""

    row: Row
    kind: ChangeKind
    inputs: str
    fields: list[FieldChange]


class ImportPreview(msgspec.Struct, kw_only=True):
    """What an import would do to `version` of the dataset. The counts of rows are as in `RowCounts`.

    With a `problem`, the import would be refused, and so the counts of records are zero.
    """

    version: int
    rows: int
    added: int = 0
    updated: int = 0
    unchanged: int = 0
    removed: int = 0
    merged: int
    disagreeing: int
    # As in `Version`.
    skipped: int = 0
    notes: list[EditNote] = []
    more_notes: int = 0
    # The rows that clash with what others have changed since the sheet was exported.
    conflicting: int = 0
    # For each field, in how many of the updated records it gets its first value, gets another, or loses its value.
    fields_added: dict[str, int] = {}
    fields_changed: dict[str, int] = {}
    fields_removed: dict[str, int] = {}
    # The digest that the dataset would then have.
    digest: str
    # The first few of each kind.
    examples: list[RowChange] = []
    merges: list[RepeatedRow]
    disagreements: list[RepeatedRow]
    conflicts: list[EditNote] = []
    problem: str | None = None
    # The `details` of the error that the import would give.
    problem_details: JsonObject = {}


class Creation(msgspec.Struct, forbid_unknown_fields=True):
    """The dataset that an import is to create. It is created only once every row has passed its checks."""

    name: str
    experiments: list[str] = []


class ImportOptions(CommitOptions, kw_only=True):
    file_name: Annotated[str, Meta(max_length=MAX_NAME_LENGTH)] = "a file"
    base_version: VersionNumber | None = None
    on_disagreement: OnDisagreement = "refuse"
    create: Creation | None = None


class ImportReply(CommitReply):
    """`fields_removed` is as in `ImportPreview`. It is null if it cannot be known until there is a `version`."""

    dataset_id: str
    counts: RowCounts
    fields_removed: dict[str, int] | None


class Cancellation(msgspec.Struct, forbid_unknown_fields=True):
    """Names an import by the `commit_id` and the `create` that it was sent with."""

    commit_id: CommitId
    create: Creation | None = None


class CancelReply(msgspec.Struct):
    """A null `version` means that the import has changed nothing and never will. Otherwise it was too late."""

    dataset_id: str
    version: Version | None
