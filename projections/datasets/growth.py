"""How datasets have grown, from their commits."""

from collections.abc import Mapping
from typing import NamedTuple

from evalog.projections.filters.sql import Sql
from evalog.projections.storage.clickhouse import Database


class Growth(NamedTuple):
    """A step in which a dataset changed. `step` is in minutes since 1970, or -1 for all before the range."""

    dataset_id: str
    step: int
    captured: int
    records: int


def growth(
    database: Database, visible: Mapping[str, int], since: int, until: int, every: int
) -> list[Growth]:
    """Oldest first. `visible` has each dataset's first offset that is not yet visible. Bounds are minutes."""
    if not visible:
        return []
    sql = Sql()
    ids, ends = sql.bind(list(visible), "Array(String)"), sql.bind(list(visible.values()), "Array(UInt64)")
    rows = database.query(
        f"""WITH intDiv(toUnixTimestamp64Milli(time), 60000) AS minute
            SELECT dataset_id, if(minute < {since}, -1, intDiv(minute, {every}) * {every}) AS step,
                   sumIf(added, origin = 'rule'), argMax(records, log_offset)
            FROM commits FINAL
            WHERE dataset_id IN {ids} AND log_offset < {ends}[indexOf({ids}, dataset_id)]
              AND changed AND error = '' AND minute < {until}
            GROUP BY dataset_id, step ORDER BY step, dataset_id""",
        sql.parameters,
    )
    return [
        Growth(dataset_id=dataset_id, step=step, captured=captured, records=records)
        for dataset_id, step, captured, records in rows
    ]
