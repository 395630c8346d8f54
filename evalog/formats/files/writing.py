"""Exports records in any format."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import BinaryIO

from evalog.formats.files.json_files import write_json_array, write_json_lines
from evalog.formats.files.kinds import choose_format
from evalog.formats.files.sheets.delimited import write_delimited
from evalog.formats.files.sheets.layout import SheetLayout
from evalog.formats.files.sheets.workbook import write_workbook
from evalog.formats.files.source import ExportedVersion
from evalog.formats.replacing import replacing
from evalog.schemas.records import Record


def write_records(
    target: Path | BinaryIO,
    records: Callable[[], Iterable[Record]],
    origin: ExportedVersion,
    format: str | None = None,
) -> None:
    """Writes the records to a file or a stream.

    A file is written completely or not at all. A stream stays open and need not be seekable. For CSV, TSV and
    xlsx, `records` is called twice and must give the same records both times.
    """
    if isinstance(target, Path):
        format = choose_format(target, format)
        with replacing(target) as stream:
            _write(stream, records, origin, format)
    else:
        _write(target, records, origin, choose_format(None, format))


def _write(
    stream: BinaryIO, records: Callable[[], Iterable[Record]], origin: ExportedVersion, format: str
) -> None:
    if format == "jsonl":
        write_json_lines(stream, records())
    elif format == "json":
        write_json_array(stream, records())
    elif format == "parquet":
        from evalog.formats.files.parquet import write_parquet

        write_parquet(stream, records())
    elif format == "xlsx":
        write_workbook(stream, SheetLayout(records(), origin, guessing=False).rows(records()))
    else:
        write_delimited(stream, SheetLayout(records(), origin, guessing=True).rows(records()), format)
