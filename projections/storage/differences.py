"""Comparing a table with the same table of a fresh replay."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import msgspec

from evalog.projections.storage.clickhouse import Database
from evalog.schemas.limits import MIB

# When matching the rows' hashes needs more memory than this, ClickHouse does it on disk.
_GROUPING_BYTES = 64 * MIB
_FAULTS = {1: "has a row that the log does not explain", 2: "lacks a row", 3: "has an altered row"}


class DifferingRow(NamedTuple):
    """`fault` is what to say of the stored table. `place` and `detail` are the values of the SQL given for them."""

    log_offset: int
    place: Any
    detail: Any
    fault: str


def first_differing_row(
    stored: Database,
    replayed: Database,
    table: str,
    row_type: type[msgspec.Struct],
    condition: str,
    parameters: Mapping[str, Any],
    *,
    place: str,
    detail: str = "NULL",
) -> DifferingRow | None:
    """Returns the earliest row that only one of the databases has. `place` tells apart the rows of one event.

    Exact duplicates of a row are not a difference. A retry leaves them behind, and no read can see them.
    """
    sides = " UNION ALL ".join(
        f"SELECT {side} AS side, log_offset, {place} AS place, {detail} AS detail, "
        f"SHA256(toString(({', '.join(row_type.__struct_fields__)}))) AS hash FROM {database.name}.{table} "
        f"WHERE {condition}"
        for side, database in ((1, stored), (2, replayed))
    )
    rows = stored.query(
        f"""SELECT log_offset, place, any(detail), groupBitOr(seen_on) FROM (
                SELECT any(log_offset) AS log_offset, any(place) AS place, any(detail) AS detail,
                       groupBitOr(side) AS seen_on
                FROM ({sides}) GROUP BY hash HAVING seen_on != 3)
            GROUP BY log_offset, place ORDER BY log_offset, place LIMIT 1
            SETTINGS max_bytes_before_external_group_by = {_GROUPING_BYTES}""",
        parameters,
    )
    return DifferingRow(rows[0][0], rows[0][1], rows[0][2], _FAULTS[rows[0][3]]) if rows else None
