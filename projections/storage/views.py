"""What other tools may read from a ClickHouse server, under a name that rebuilds and erasures leave alone."""

from evalog.projections.storage.clickhouse import Database

_CELL = ("experiment", "model", "error", "metric", "count", "sum", "min", "max", "buckets", "bucket_counts")


def point_views_at(home: Database, tables: str) -> None:
    """A reader needs a grant on the view alone, and so can be kept from every trace and record."""
    if not home.clickhouse.embedded:
        home.command(
            f"""CREATE OR REPLACE VIEW rollup_cells DEFINER = CURRENT_USER SQL SECURITY DEFINER AS
                SELECT minute, {", ".join(_CELL)} FROM {tables}.rollups FINAL
                ARRAY JOIN {", ".join(f"cells.{name} AS {name}" for name in _CELL)}"""
        )
