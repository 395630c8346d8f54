"""Prints every row of every database of an installation, given its ClickHouse URL or its folder of tables."""

import sys
from contextlib import closing
from pathlib import Path

from evalog.projections.storage.clickhouse import ClickHouse, Database

if __name__ == "__main__":
    location = sys.argv[1]
    with closing(ClickHouse(location if "://" in location else Path(location))) as engine:
        home = Database(engine, "default")
        sql = "SELECT database, name FROM system.tables WHERE startsWith(database, {home:String}) AND engine != 'View'"
        for database, name in home.query(sql, {"home": engine.database}):
            sys.stdout.buffer.write(home.raw(f"SELECT * FROM {database}.{name}", {}, "RowBinary"))
