"""Any data file as raw rows, or as checked records."""

import math
import sqlite3
from array import array
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from evalog.formats.files.columns.mapping import ColumnMapper
from evalog.formats.files.columns.names import KEY_ORDER, RECORD_ID
from evalog.formats.files.columns.targets import IGNORED, ColumnChoice
from evalog.formats.files.compression import is_gzip
from evalog.formats.files.json_files import JsonSource
from evalog.formats.files.kinds import format_to_read
from evalog.formats.files.sheets.delimited import DELIMITERS, DelimitedGrid
from evalog.formats.files.sheets.margins import without_margins
from evalog.formats.files.sheets.reading import SheetSource
from evalog.formats.files.sheets.workbook import WorkbookGrid
from evalog.formats.files.source import ExportedVersion, Rows, RowSource
from evalog.schemas.errors import InvalidInputError, TooLargeError
from evalog.schemas.limits import MAX_RECORD_BYTES, MIB
from evalog.schemas.records import CONTENT_FIELDS, LINEAGE_FIELDS, parse_record
from evalog.schemas.values import JsonObject, encode_exactly

_RECORD_FIELDS = frozenset((*CONTENT_FIELDS, "source", RECORD_ID, *LINEAGE_FIELDS))


def read_rows(path: Path, format: str | None = None) -> Iterator[tuple[int, JsonObject]]:
    """Each row with its line or row number, under the file's own column names. An empty CSV cell is ""."""
    return _open(Path(path), format).rows()


def _open(path: Path, format: str | None) -> RowSource:
    try:
        # Readers look at the top of a file before they read it, which a pipe does not allow.
        if not path.is_file():
            raise InvalidInputError(f"{path}: {'not a regular file' if path.exists() else 'no such file'}")
        format = format_to_read(path, format)
        if format in DELIMITERS:
            return SheetSource(DelimitedGrid(path, format))
        if format in ("xlsx", "parquet") and is_gzip(path):
            raise InvalidInputError(
                f"{path.name}: {format} files cannot be read inside gzip; decompress it first"
            )
        if format == "xlsx":
            return SheetSource(WorkbookGrid(path))
        if format == "parquet":
            from evalog.formats.files.parquet import ParquetSource

            return ParquetSource(path)
        return JsonSource(path, lines=format == "jsonl")
    except OSError as error:
        raise InvalidInputError(f"{path}: cannot read the file: {error.strerror or error}") from None


class RecordFile:
    """The records of a file, streamed and checked. Each iteration starts from the top.

    `most_bytes` bounds the size of all the records, since Parquet and xlsx store a shared value only once.
    """

    def __init__(
        self,
        path: Path,
        format: str | None = None,
        columns: ColumnChoice = ColumnChoice(),  # noqa: B008
        *,
        most_bytes: float = math.inf,
    ) -> None:
        self._source = source = _open(Path(path), format)
        self._lines = array("I")
        self._finished = False
        self._most_bytes = most_bytes
        self._late_remarks: list[str] = []
        shaped = not columns and _is_record_shaped(source)
        # Records in JSON need no mapping. Records in a table do, because its cells may hold objects as text.
        self._mapper = None if shaped and isinstance(source, JsonSource) else ColumnMapper(source, columns)
        mapping = self._mapper.mapping if self._mapper else {}
        source.unused = frozenset(column for column, target in mapping.items() if target == IGNORED)
        self.mapping: dict[str, str] = {} if shaped else mapping
        """Where each column goes. It is empty if the rows are records, and grows as JSON rows bring new keys."""
        self.origin: ExportedVersion | None = source.origin
        self.path, self.is_export, self.typed = Path(path), source.exported, source.typed
        self.places = mapping if self._mapper else {name: _own_place(name) for name in source.columns}
        """As `mapping`, but for a file of records too."""
        self.targets = self._mapper.paths if self._mapper else []
        """Where the columns go, such as "tags.team", even if they are the fields of records."""

    @property
    def progress(self) -> float:
        """The share of the file read so far, from 0 to 1."""
        return 1.0 if self._finished else min(self._source.file.progress, 1.0) if self._lines else 0.0

    @property
    def remarks(self) -> list[str]:
        """What was assumed or left out in reading the file, in sentences for the user. Reading may add to it."""
        return [*self._source.remarks, *(self._mapper.remarks if self._mapper else ()), *self._late_remarks]

    def add_remark(self, remark: str) -> None:
        if remark not in self._late_remarks:
            self._late_remarks.append(remark)

    def locate(self, index: int, field: str | None = None) -> str:
        """Where the record yielded at `index`, from 0, is in the file. `field` is a path like `inputs.x`."""
        return self._source.file.place(self._lines[index], self._column_for(field))

    def __iter__(self) -> Iterator[JsonObject]:
        self._lines, self._finished = array("I"), False
        size = 0
        with closing(self._records()) as records:
            for line, record in records:
                try:
                    size += _checked_size(record)
                except InvalidInputError as error:
                    column = self._column_for(error.details.get("field"))
                    raise self._source.file.error(error, line, column) from None
                if size > self._most_bytes:
                    cause = f"the records take over {self._most_bytes // MIB:,} MiB; split the file, or use the SDK"
                    raise self._source.file.error(TooLargeError(cause))
                self._lines.append(line)
                yield record
        if self._mapper:
            self._mapper.check_chosen_were_seen()
        self._finished = True

    def _records(self) -> Rows:
        source = self._source
        rows = without_margins(source, self.add_remark) if isinstance(source, SheetSource) else source.rows()
        if self._mapper is None:
            return ((line, _as_record(row)) for line, row in rows)
        build = self._mapper.build
        records = ((line, build(line, row)) for line, row in rows)
        return self._as_whole_records(records) if self._source.exported else records

    def _as_whole_records(self, records: Rows) -> Rows:
        """Fills in every field of an exported sheet's records, so that clearing a cell removes its key."""
        # Ids are checked for repeats in a temporary table on disk. A set of a million would dominate memory use.
        with closing(sqlite3.connect("", check_same_thread=False)) as seen:
            seen.execute("CREATE TABLE ids (id BLOB PRIMARY KEY, line INTEGER) WITHOUT ROWID")
            for line, record in records:
                if isinstance(record_id := record.get(RECORD_ID), str):
                    self._note_id(seen, record_id, line)
                    record.setdefault("inputs", {})
                _restore_key_order(record)
                yield line, {"inputs": None, "expectations": {}, "outputs": None, "tags": {}, **record}

    def _note_id(self, seen: sqlite3.Connection, record_id: str, line: int) -> None:
        key = record_id.encode()
        try:
            seen.execute("INSERT INTO ids VALUES (?, ?)", (key, line))
        except sqlite3.IntegrityError:
            [first] = seen.execute("SELECT line FROM ids WHERE id = ?", (key,)).fetchone()
            file = self._source.file
            cause = f"{file.name_line(first)} has the same id, {record_id!r}; clear the id of a copied row"
            raise file.error(cause, line, RECORD_ID) from None

    def _column_for(self, field: str | None) -> str | None:
        return self._mapper.column_for(field) if field and self._mapper else field


def _is_record_shaped(source: RowSource) -> bool:
    if isinstance(source, JsonSource):
        # A first row that lacks inputs is a bad record, not a sign that the file is flat.
        row = source.first_row
        has_object = any(isinstance(row.get(field), dict) for field in ("expectations", "tags", "source"))
        has_inputs = "inputs" in row and not isinstance(row["inputs"], str)
        return row.keys() <= _RECORD_FIELDS and (has_inputs or has_object)
    return "inputs" in source.columns and _RECORD_FIELDS.issuperset(source.columns)


def _own_place(field: str) -> str:
    return IGNORED if field in LINEAGE_FIELDS else "tags" if field == "metadata" else field


def _as_record(row: JsonObject) -> JsonObject:
    for field in LINEAGE_FIELDS:
        row.pop(field, None)
    if "metadata" in row and isinstance(tags := row.get("tags") or {}, dict):
        metadata = row.pop("metadata")
        if metadata is not None:
            row["tags"] = (metadata if isinstance(metadata, dict) else {"metadata": metadata}) | tags
    return row


def _restore_key_order(record: JsonObject) -> None:
    orders = record.pop(KEY_ORDER, None)
    for field, keys in orders.items() if isinstance(orders, dict) else ():
        if isinstance(value := record.get(field), dict) and isinstance(keys, list):
            record[field] = {key: value[key] for key in map(str, keys) if key in value} | value


def _checked_size(record: JsonObject) -> int:
    parse_record(record)
    size = 0
    for field, value in record.items():
        if value:
            size += len(encode_exactly(value, field))
    if size > MAX_RECORD_BYTES:
        raise TooLargeError(f"the record takes {size:,} bytes; the limit is {MAX_RECORD_BYTES // MIB} MiB")
    return size
