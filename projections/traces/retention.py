"""Dropping the days of traces that have passed retention."""

from evalog.projections.clickhouse import Database

# Summaries go first, so that no listed trace is without its spans.
_EXPIRING_TABLES = ("traces", "trace_parts", "rule_outcomes")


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
