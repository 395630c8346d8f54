"""How datasets have grown, from their commits."""

from collections.abc import Mapping
from typing import NamedTuple

from evalog.projections.filters.sql import Sql
from evalog.projections.storage.clickhouse import Database


class Growth(NamedTuple):
    """One time step in which a dataset changed: how many records rules `captured`, and its size afterwards.

    `step` is the start of the step in minutes since 1970. The step -1 stands for all time before the range.
    """

    dataset_id: str
    step: int
    captured: int
    records: int


def growth(
    database: Database, visible: Mapping[str, int], since: int, until: int, every: int
) -> list[Growth]:
    """Returns the steps, `every` minutes long, in which the datasets changed, oldest first.

    `visible` maps each dataset's id to the first offset that readers may not see yet. `since` and `until` are
    in minutes since 1970.
    """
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
