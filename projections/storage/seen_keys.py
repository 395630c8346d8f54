"""Remembering which keys a table may hold, so that looking up new ones costs no query."""

from array import array
from collections.abc import Iterable
from zlib import crc32

from pyroaring import BitMap

from evalog.projections.storage.clickhouse import Database, Parameters


def text_key(text: str) -> int:
    """The same number as ClickHouse's CRC32(text)."""
    return crc32(text.encode())


class SeenKeys:
    """A set of 32-bit keys, in about two bytes each.

    If a key is absent, its row is certainly not in the table. Keys can collide, so one that is present must
    still be checked there.
    """

    def __init__(self, database: Database, keys_sql: str, parameters: Parameters) -> None:
        # Keys in order load ten times faster.
        in_order = database.raw(f"SELECT * FROM ({keys_sql}) ORDER BY 1", parameters, "RowBinary")
        self._keys = BitMap(array("I", in_order))

    def add(self, keys: Iterable[int]) -> None:
        self._keys.update(keys)

    def __contains__(self, key: int) -> bool:
        return key in self._keys
