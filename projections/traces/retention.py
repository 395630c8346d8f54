"""Dropping the days of traces that have passed retention."""

from evalog.projections.storage.clickhouse import Database

# Parts are dropped first. Feedback that arrives meanwhile then finds no parts, so it cannot cause a minute's
# rollup to be recomputed after its traces are gone.
_EXPIRING_TABLES = ("trace_parts", "traces", "rule_outcomes")


def drop_days_before(database: Database, day: int) -> None:
    """Drops everything that arrived before `day`, which is in UTC days since 1970."""
    for table in _EXPIRING_TABLES:
        # A partition's id is its day as YYYYMMDD. Reading system.parts instead would need a further grant.
        expired = database.query(
            f"SELECT DISTINCT _partition_id FROM {table} WHERE _partition_id < toString(toYYYYMMDD(toDate({day})))"
        )
        for (partition,) in expired:
            database.command(f"ALTER TABLE {table} DROP PARTITION ID '{partition}'")


def traces_straddling(database: Database, day: int) -> list[str]:
    """Returns the ids of the traces that began to arrive before `day` and got more spans on or after it."""
    expiring = f"FROM traces WHERE toUInt16(day) < {day} AND listed"
    if not database.query(f"SELECT 1 {expiring} LIMIT 1"):
        return []
    rows = database.query(
        f"""SELECT DISTINCT trace_id FROM trace_parts WHERE kind = 'span' AND toUInt16(toDate(time)) >= {day}
            AND trace_id IN (SELECT trace_id {expiring} AND toUInt16(toDate(update_time)) >= {day})"""
    )
    return [trace_id for (trace_id,) in rows]
