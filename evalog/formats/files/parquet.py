"""Parquet files, a batch at a time. Importing this module loads pyarrow."""

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from evalog.formats.files.parquet_batches import bounded_batches
from evalog.formats.files.source import DataFile, Rows, RowSource, first_values
from evalog.formats.files.tables import batch_rows, check_names
from evalog.schemas.errors import InvalidInputError
from evalog.schemas.limits import MIB
from evalog.schemas.records import CONTENT_FIELDS, Record
from evalog.schemas.values import dumps

_GROUP_BYTES = 4 * MIB
_JSON_FIELDS = (*CONTENT_FIELDS, "source")
_SCHEMA = pa.schema(
    [
        ("dataset_record_id", pa.string()),
        *((field, pa.json_()) for field in _JSON_FIELDS),
        ("create_time", pa.timestamp("us", "UTC")),
        ("created_by", pa.string()),
        ("last_update_time", pa.timestamp("us", "UTC")),
        ("last_updated_by", pa.string()),
    ]
)


class _ParquetFile(DataFile):
    row_word = "row"
    fraction = 0.0

    @property
    def progress(self) -> float:
        return self.fraction


class ParquetSource(RowSource):
    file: _ParquetFile

    def __init__(self, path: Path) -> None:
        self.file = _ParquetFile(path)
        with self._open() as parquet:
            # pandas stores an unnamed index as a column.
            self.columns = [
                name for name in parquet.schema_arrow.names if not name.startswith("__index_level_")
            ]
            check_names(self.columns)
            schema = parquet.schema_arrow
        # The other columns do not bear on the mapping, and might not be readable.
        self.unused = frozenset(field.name for field in schema if not _bears_on_mapping(field.type))
        with closing(self.rows()) as rows:
            self.examples = first_values(row for _, row in rows) if self.unused < set(schema.names) else {}
        self.unused = frozenset()

    def rows(self) -> Rows:
        with self._open() as parquet:
            done, total = 0, parquet.metadata.num_rows
            unused = [
                name for name in parquet.schema_arrow.names if name not in self.columns or name in self.unused
            ]
            for batch in bounded_batches(self.file.path, parquet):
                self.file.fraction = done / total
                yield from enumerate(batch_rows(batch.drop_columns(unused), done + 1), done + 1)
                done += batch.num_rows

    @contextmanager
    def _open(self) -> Iterator[Any]:
        try:
            # With a buffer, a huge row group is read by pages instead of whole.
            with pq.ParquetFile(self.file.path, buffer_size=MIB, pre_buffer=False) as parquet:
                yield parquet
        except InvalidInputError as error:
            details = error.details
            raise self.file.error(
                details.get("cause", error), details.get("row"), details.get("column")
            ) from None
        except (pa.ArrowException, OSError) as error:
            raise self.file.error(f"the file is not readable Parquet: {error}") from None


def _bears_on_mapping(kind: Any) -> bool:
    """Whether a column may hold objects, conversations or numbers."""
    types = pa.types
    tests = (types.is_nested, types.is_string, types.is_large_string, types.is_integer, types.is_floating)
    return isinstance(kind, pa.JsonType) or any(test(kind) for test in tests)


def write_parquet(stream: BinaryIO, records: Iterable[Record]) -> None:
    """Writes content as JSON columns, since Arrow's types lose mixed types, big integers and null versus absent."""
    with pq.ParquetWriter(
        stream, _SCHEMA, compression="zstd", write_statistics=False, use_dictionary=False
    ) as writer:
        for columns in _row_groups(records):
            arrays = [pa.array(columns[field.name], field.type) for field in _SCHEMA]
            writer.write_batch(pa.record_batch(arrays, schema=_SCHEMA))


def _row_groups(records: Iterable[Record]) -> Iterator[dict[str, list[Any]]]:
    names = _SCHEMA.names
    columns: dict[str, list[Any]] = {name: [] for name in names}
    size = 0
    for record in records:
        for name, values in columns.items():
            value = getattr(record, name)
            if name in _JSON_FIELDS and value is not None:
                value = dumps(value)
                size += len(value)
            values.append(value)
        if size >= _GROUP_BYTES:
            yield columns
            columns, size = {name: [] for name in names}, 0
    if size:
        yield columns
