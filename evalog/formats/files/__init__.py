"""Reads and writes users' data files. pyarrow and the xlsx libraries load only when they are needed."""

from evalog.formats.files.columns.targets import ColumnChoice, parse_pairs
from evalog.formats.files.importing import FileEdits
from evalog.formats.files.kinds import FORMATS
from evalog.formats.files.reading import RecordFile, read_rows
from evalog.formats.files.source import ExportedVersion
from evalog.formats.files.tables import rows_from_table
from evalog.formats.files.writing import write_records

__all__ = [
    "FORMATS",
    "ColumnChoice",
    "ExportedVersion",
    "FileEdits",
    "RecordFile",
    "parse_pairs",
    "read_rows",
    "rows_from_table",
    "write_records",
]
