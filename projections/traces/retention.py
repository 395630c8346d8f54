"""Dropping the days of traces that have passed retention."""

from evalog.projections.storage.clickhouse import Database

# Parts go first. Late feedback then finds none, and so cannot recompute a minute whose traces are gone.
_EXPIRING_TABLES = ("trace_parts", "traces", "rule_outcomes")


def drop_days_before(database: Database, day: int) -> None:
    """`day` counts from 1970, in UTC."""
    for table in _EXPIRING_TABLES:
        expired = database.query(
            "SELECT DISTINCT partition FROM system.parts WHERE active AND database = {database:String} "
            f"AND table = '{table}' AND toUInt16(toDateOrZero(partition)) < {day}",
            {"database": database.name},
        )
        for (partition,) in expired:
            database.command(f"ALTER TABLE {table} DROP PARTITION '{partition}'")


def straddling(database: Database, day: int) -> list[str]:
    """The traces that began to arrive before the day and have spans from it on."""
    expiring = f"FROM traces WHERE toUInt16(day) < {day} AND listed"
    if not database.query(f"SELECT 1 {expiring} LIMIT 1"):
        return []
    rows = database.query(
        f"""SELECT DISTINCT trace_id FROM trace_parts WHERE kind = 'span' AND toUInt16(toDate(time)) >= {day}
            AND trace_id IN (SELECT trace_id {expiring} AND toUInt16(toDate(update_time)) >= {day})"""
    )
    return [trace_id for (trace_id,) in rows]
