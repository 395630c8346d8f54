"""The view that tools such as Grafana read from a ClickHouse server. Rebuilds and erasures keep its name."""

from evalog.projections.storage.clickhouse import Database

_CELL = ("experiment", "model", "error", "metric", "count", "sum", "min", "max", "buckets", "bucket_counts")


def point_views_at(home: Database, tables: str) -> None:
    """Makes the view read from the database named `tables`.

    The view runs with evalog's rights. So a reader needs a grant only on the view, and sees no trace or record.
    """
    if not home.clickhouse.embedded:
        home.command(
            f"""CREATE OR REPLACE VIEW rollup_cells DEFINER = CURRENT_USER SQL SECURITY DEFINER AS
                SELECT minute, {", ".join(_CELL)} FROM {tables}.rollups FINAL
                ARRAY JOIN {", ".join(f"cells.{name} AS {name}" for name in _CELL)}"""
        )
