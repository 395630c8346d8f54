"""Turns a file into the edits of one commit, and says where in the file the rows of a reply are.

The SDK and the server's uploads both use it.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import msgspec

from evalog.formats.files.columns.names import RECORD_ID
from evalog.formats.files.reading import RecordFile
from evalog.formats.files.sheets.identity import sheet_identity
from evalog.formats.repeated_rows import describe_disagreements
from evalog.schemas.api.datasets import EditNote, OnConflict
from evalog.schemas.api.importing import ImportPreview, ImportReply, RepeatedRow
from evalog.schemas.errors import EvalogError
from evalog.schemas.notes import describe_conflicts
from evalog.schemas.records import CONTENT_FIELDS
from evalog.schemas.values import JsonObject

_DISAGREEMENT_ADVICE = (
    "\nOne record cannot hold both values. Correct the rows, make a column that tells them apart an input, or import "
    'again with on_disagreement (--on-disagreement) set to "first" or "last" to keep that row.'
)
_CONFLICT_ADVICE = (
    '\nImport again with on_conflict (--on-conflict) set to "mine" to use the values of the file, or "theirs" to keep '
    "those of the dataset. Either applies all the other edits."
)
_NOT_COMPARED = (
    "The sheet's header does not name this dataset beside dataset_record_id, so its cells are not compared with what "
    "others have changed since the export: they replace the dataset's values, and an empty cell removes nothing."
)


class FileEdits:
    """The edits that import a file into a dataset. A column that the file lacks changes nothing.

    A sheet that was exported from the same dataset is merged with what others have changed since, and its empty
    cells remove their keys. `name` tells it from other copies of the export; the default is the file's full path.
    """

    def __init__(
        self,
        file: RecordFile,
        dataset_id: str,
        *,
        name: str | None = None,
        base_version: int | None = None,
        on_conflict: OnConflict | None = None,
    ) -> None:
        self._file = file
        origin = file.origin if file.origin and file.origin.dataset_id == dataset_id else None
        self.base_version = origin.version if origin and base_version is None else base_version
        self._sheet = origin and sheet_identity(file.path, name)
        options = {"base_version": self.base_version, "on_conflict": on_conflict, "sheet": self._sheet}
        self._options = {option: value for option, value in options.items() if value is not None}

    def __iter__(self) -> Iterator[JsonObject]:
        columns: list[tuple[str, str, str | None]] = []
        known, has_output_keys, clears_outputs = 0, False, self._has_whole_outputs()
        for record in self._file:
            # The rows of a JSON file may bring further columns.
            if len(targets := self._file.targets) != known:
                known, columns = len(targets), [_split(target) for target in targets]
                columns = [column for column in columns if column[1] in CONTENT_FIELDS]
                has_output_keys = any(field == "outputs" and key is not None for _, field, key in columns)
            if self._file.is_export:
                record = {field: value for field, value in record.items() if value is not None}
                if clears_outputs and RECORD_ID in record:
                    record.setdefault("outputs", None)
            # A plain merge replaces inputs and outputs whole, which would drop the keys that have no column.
            if self._sheet or has_output_keys or (columns and RECORD_ID in record):
                cleared = self._cleared(record, columns)
                if has_output_keys and "outputs" in record and "outputs" in cleared:
                    cleared.remove("outputs")
                record = record | {"op": "cells", "remove": cleared}
            yield record | self._options if self._options else record

    def _has_whole_outputs(self) -> bool:
        """Whether the sheet's column `outputs` holds the outputs that are objects too.

        An export usually gives their keys other columns. If those were deleted, an empty cell here must not clear them.
        """
        targets = self._file.targets
        if not (self._sheet and "outputs" in self._file.typed) or any(
            each.startswith("outputs.") for each in targets
        ):
            return False
        return any(isinstance(outputs := record.get("outputs"), dict) and outputs for record in self._file)

    def _cleared(self, record: JsonObject, columns: list[tuple[str, str, str | None]]) -> list[str]:
        """The keys whose cells the row clears, and the fields that one of its cells replaces whole."""
        if not self._sheet:
            whole = [field for _, field, key in columns if key is None]
            return [field for field in whole if field in ("inputs", "outputs") and field in record]
        return [
            target
            for target, field, key in columns
            if key is None or not isinstance(value := record.get(field), dict) or key not in value
        ]

    def place_preview(self, preview: ImportPreview) -> None:
        """Gives each row that is named its place in the file."""
        self._place_repeats([*preview.merges, *preview.disagreements])
        self._place_notes([*preview.notes, *preview.conflicts])
        self._remark_on_updates(preview.updated)
        for example in preview.examples:
            example.row.place = self._file.locate(example.row.index)
        if preview.problem:
            error = self._located(EvalogError(preview.problem, **preview.problem_details))
            preview.problem, preview.problem_details = str(error), error.details

    def place_reply(self, reply: ImportReply) -> None:
        self._place_repeats([*reply.counts.merges, *reply.counts.disagreements])
        self._place_notes(reply.version.notes if reply.version else [])
        self._remark_on_updates(reply.version.updated if reply.version else 0)

    def _remark_on_updates(self, updated: int) -> None:
        """Whoever imports an exported sheet counts on the merge, so they are told when there is none."""
        if updated and self._file.is_export and self.base_version is None:
            self._file.add_remark(_NOT_COMPARED)

    @contextmanager
    def locating_errors(self) -> Iterator[None]:
        try:
            yield
        except EvalogError as error:
            raise self._located(error) from None

    def _place_repeats(self, repeats: Iterable[RepeatedRow]) -> None:
        for each in repeats:
            for row in (each.row, each.earlier):
                row.place = self._file.locate(row.index)

    def _place_notes(self, notes: list[EditNote]) -> None:
        for note in notes:
            note.place = self._file.locate(note.index)

    def _located(self, error: EvalogError) -> EvalogError:
        """Returns a commit's error with the lines of the file that it is about added to its message."""
        details = error.details
        if "disagreements" in details:
            examples = msgspec.convert(details["disagreements"], list[RepeatedRow])
            self._place_repeats(examples)
            message = describe_disagreements(details["disagreeing"], examples) + _DISAGREEMENT_ADVICE
            return type(error)(message, **details | {"disagreements": msgspec.to_builtins(examples)})
        if "conflicts" in details:
            conflicts = msgspec.convert(details["conflicts"], list[EditNote])
            self._place_notes(conflicts)
            message = describe_conflicts(conflicts, details["total"]) + _CONFLICT_ADVICE
            return type(error)(message, **details | {"conflicts": msgspec.to_builtins(conflicts)})
        if "index" not in details:
            return error
        place = self._file.locate(details["index"], details.get("field"))
        return type(error)(f"{place}: {details.get('cause', error)}", **details)


def _split(target: str) -> tuple[str, str, str | None]:
    """A column's target with its field and its key. The key is None if the column holds the whole field."""
    field, dot, key = target.partition(".")
    return target, field, key if dot else None
