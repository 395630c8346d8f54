"""Reads Parquet in batches that fit in memory. Importing this module loads pyarrow.

Parquet stores a value once however many rows share it, so a file's own sizes do not say how large its rows are.
"""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from evalog.formats.files.tables import BATCH_ROWS
from evalog.schemas.errors import TooLargeError
from evalog.schemas.limits import MAX_RECORD_BYTES, MIB

_USUAL_BYTES = 4 * MIB
# What a batch may take if each of its shared values is the longest, which is seldom so.
_WORST_BYTES = 32 * MIB
_LARGEST_ROW = 16 * MAX_RECORD_BYTES


def bounded_batches(path: Path, parquet: Any) -> Iterator[Any]:
    metadata, first_row = parquet.metadata, 1
    for number in range(metadata.num_row_groups):
        group = metadata.row_group(number)
        if not group.num_rows:
            continue
        chunks = [_Chunk(path, metadata, number, index) for index in range(group.num_columns)]
        worst = sum(chunk.shared_bytes_in_a_row(first_row) for chunk in chunks)
        usual = group.total_byte_size // group.num_rows
        size = min(BATCH_ROWS, _USUAL_BYTES // (usual + 1) + 1, _WORST_BYTES // (worst + 1) + 1)
        yield from parquet.iter_batches(size, row_groups=[number], use_threads=False)
        first_row += group.num_rows


class _Chunk:
    """One column of plain values, which may lie inside lists and structs, in one row group."""

    def __init__(self, path: Path, metadata: Any, group: int, index: int) -> None:
        self._path, self._metadata, self._group = path, metadata, group
        self._stored = metadata.row_group(group).column(index)
        self._column = metadata.schema.column(index)

    def shared_bytes_in_a_row(self, first_row: int) -> int:
        """At most how many bytes a row gains when the values that it shares are written out."""
        stored = self._stored
        if stored.physical_type == "FIXED_LEN_BYTE_ARRAY":
            return int(self._column.length)
        if stored.physical_type != "BYTE_ARRAY":
            return 0
        if "DELTA_BYTE_ARRAY" in stored.encodings:
            # Each value may repeat the one before, and only decoding them would tell.
            return int(min(stored.total_uncompressed_size, MAX_RECORD_BYTES))
        if not stored.has_dictionary_page:
            return 0
        longest = int(stored.total_uncompressed_size)
        if longest * stored.num_values > _WORST_BYTES:
            longest = self._longest_value() or longest
        if not self._column.max_repetition_level:
            return longest
        if longest * stored.num_values <= _WORST_BYTES:
            return int(longest * stored.num_values // self._metadata.row_group(self._group).num_rows)
        return self._largest_list(first_row)

    def _as_dictionary(self, rows: int) -> Iterator[Any]:
        """The column in batches that refer to shared values instead of repeating them."""
        names = [self._stored.path_in_schema]
        options = {
            "metadata": self._metadata,
            "read_dictionary": names,
            "buffer_size": MIB,
            "pre_buffer": False,
        }
        with pq.ParquetFile(self._path, **options) as parquet:
            for batch in parquet.iter_batches(rows, [self._group], names, use_threads=False):
                yield batch.column(0)

    def _longest_value(self) -> int:
        """The first row comes with the whole dictionary."""
        for array in self._as_dictionary(1):
            values, _ = _innermost(array)
            if pa.types.is_dictionary(values.type):
                return max(_lengths(values.dictionary), default=0)
            break
        return 0

    def _largest_list(self, first_row: int) -> int:
        largest = 0
        for array in self._as_dictionary(10 * BATCH_ROWS):
            values, rows = _innermost(array)
            if not pa.types.is_dictionary(values.type):
                return _WORST_BYTES
            lengths, sizes = _lengths(values.dictionary), Counter[int]()
            for row, index in zip(rows, values.indices.to_pylist(), strict=True):
                sizes[row] += 0 if index is None else lengths[index]
            for row, size in sizes.most_common(1):
                if size > _LARGEST_ROW:
                    cause = f"the row takes over {size:,} bytes; the limit is {MAX_RECORD_BYTES // MIB} MiB"
                    raise TooLargeError(cause, row=first_row + row)
                largest = max(largest, size)
            first_row += len(array)
        return largest


def _innermost(array: Any) -> tuple[Any, list[int]]:
    """The plain values inside lists and structs, and the row of each."""
    rows = list(range(len(array)))
    while pa.types.is_nested(array.type) and not pa.types.is_map(array.type):
        if pa.types.is_struct(array.type):
            array = array.flatten()[0]
        else:
            rows = [rows[parent] for parent in array.value_parent_indices().to_pylist()]
            array = array.flatten()
    return array, rows


def _lengths(values: Any) -> list[int]:
    import pyarrow.compute as pc

    lengths: list[int] = pc.binary_length(values).to_pylist()
    return lengths
