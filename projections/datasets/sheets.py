"""Queries on the `sheet_rows` table, which remembers what each exported sheet held when it was last imported."""

from collections.abc import Collection

from evalog.projections.datasets.revisions import Revisions
from evalog.projections.datasets.rows import SheetRow
from evalog.projections.filters.sql import IDS_PER_QUERY
from evalog.schemas.sequences import batches

_NEWEST_OF_EACH = "ORDER BY row_key, log_offset DESC, position DESC LIMIT 1 BY row_key"


def remembered_rows(revisions: Revisions, sheet: str, row_keys: Collection[str]) -> dict[str, SheetRow]:
    """The rows with these keys that earlier imports of the sheet changed, as of the same point as `revisions`."""
    source = f"FROM sheet_rows WHERE {revisions.where} AND sheet = {{sheet:String}}"
    database, parameters = revisions.database, {**revisions.parameters, "sheet": sheet}
    # Most sheets have few changed rows or none, and then one query without the keys finds them all.
    rows = database.select(SheetRow, f"{source} {_NEWEST_OF_EACH} LIMIT {IDS_PER_QUERY}", parameters)
    if len(rows) == IDS_PER_QUERY:
        rest = f"{source} AND row_key IN {{keys:Array(String)}} {_NEWEST_OF_EACH}"
        rows = [
            row
            for some in batches(row_keys, IDS_PER_QUERY)
            for row in database.select(SheetRow, rest, {**parameters, "keys": some})
        ]
    return {row.row_key: row for row in rows}
