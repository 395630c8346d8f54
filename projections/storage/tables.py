"""The tables as a whole: which database holds them, its migrations, and the switch to a rebuilt one."""

import re
import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files

from evalog.projections.storage.checkpoints import Checkpoints
from evalog.projections.storage.clickhouse import ClickHouse, Database
from evalog.projections.storage.views import point_views_at
from evalog.schemas.encoding.generations import FIRST_GENERATION, GENERATION_PATTERN, is_obsolete
from evalog.schemas.errors import IntegrityError

# A checkpoint is only as durable as the rows behind it; Checkpoints explains the two cases.
_SERVER_DURABILITY = "fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1"
# Merged parts keep their sources until the kernel has written them, and a power cut may break many parts.
_EMBEDDED_DURABILITY = """old_parts_lifetime = 60, max_suspicious_broken_parts = 1000000,
    max_suspicious_broken_parts_bytes = 1099511627776"""
# These halve the streams of a small part. Older servers do not know them.
_EMBEDDED_LAYOUT = """write_marks_for_substreams_in_compact_parts = 0, string_serialization_version = 'single_stream',
    auto_statistics_types = ''"""


class Tables(Database):
    """One whole set of the tables, brought up to date."""

    def __init__(self, clickhouse: ClickHouse, name: str) -> None:
        super().__init__(clickhouse, name)
        self._migrate()
        self.checkpoints = Checkpoints(self)

    def _migrate(self) -> None:
        """Every statement can be repeated, so a crash or a second process half-way is harmless."""
        Database(self.clickhouse, "default").command(f"CREATE DATABASE IF NOT EXISTS {self.name}")
        self.command("CREATE TABLE IF NOT EXISTS migrations (name String) ENGINE = MergeTree ORDER BY name")
        applied = {name for (name,) in self.query("SELECT name FROM migrations")}
        migrations = {
            path.name: path for path in files("evalog.projections").joinpath("migrations").iterdir()
        }
        if unknown := applied - migrations.keys():
            raise IntegrityError(
                f"the tables were migrated by a newer evalog ({max(unknown)}); upgrade this one"
            )
        durability = (
            f"{_EMBEDDED_DURABILITY}, {_EMBEDDED_LAYOUT}" if self.clickhouse.embedded else _SERVER_DURABILITY
        )
        for name in sorted(migrations.keys() - applied):
            for statement in (
                migrations[name].read_text("utf-8").replace("{durability}", durability).split(";\n")
            ):
                if statement.strip():
                    self.command(statement)
            self.command("INSERT INTO migrations SELECT {name:String}", {"name": name})

    def drop(self) -> None:
        Database(self.clickhouse, "default").command(f"DROP DATABASE IF EXISTS {self.name} SYNC")


@contextmanager
def _kept_if_filled(tables: Tables) -> Iterator[Tables]:
    try:
        yield tables
        tables.checkpoints.save()
    except BaseException:
        tables.drop()
        raise


class TableSets:
    """Finds the tables of one generation of the log. Nothing connects until they are first needed."""

    def __init__(self, clickhouse: ClickHouse, generation: str = FIRST_GENERATION) -> None:
        self.clickhouse = clickhouse
        self._generation = generation
        self._home = Database(clickhouse, clickhouse.database)
        self._base_name = f"{clickhouse.database}_{generation}"
        self._tables: Tables | None = None
        self._lock = threading.Lock()

    @property
    def current(self) -> Tables:
        return self._tables or self.refresh()

    def refresh(self) -> Tables:
        """The current tables, which a rebuild in another process may have changed."""
        with self._lock:
            if self._tables is None:
                self._create_home()
                self._drop_obsolete()
            elif self.clickhouse.embedded:
                return self._tables
            name = self._current_name()
            if self._tables is None or self._tables.name != name:
                tables = Tables(self.clickhouse, name)
                point_views_at(self._home, name)
                self._tables = tables
            return self._tables

    def _create_home(self) -> None:
        Database(self.clickhouse, "default").command(f"CREATE DATABASE IF NOT EXISTS {self._home.name}")
        self._home.command(
            "CREATE TABLE IF NOT EXISTS rebuilds (number UInt32, database String) "
            "ENGINE = MergeTree ORDER BY number SETTINGS fsync_after_insert = 1, fsync_part_directory = 1"
        )

    def _drop_obsolete(self) -> None:
        """Those of other generations still hold what was erased."""
        for (name,) in self._home.query("SHOW DATABASES"):
            ours = re.fullmatch(rf"{self._home.name}_({GENERATION_PATTERN})(?:_[0-9a-f]{{8}})?", name)
            if ours and is_obsolete(ours[1], self._generation):
                self._home.command(f"DROP DATABASE IF EXISTS {name} SYNC")

    def _current_name(self) -> str:
        newest = self._home.query(
            "SELECT database FROM rebuilds WHERE startsWith(database, {base:String}) "
            "ORDER BY number DESC, database LIMIT 1",
            {"base": self._base_name},
        )
        return str(newest[0][0]) if newest else self._base_name

    def _new_tables(self) -> Tables:
        return Tables(self.clickhouse, f"{self._base_name}_{secrets.token_hex(4)}")

    @contextmanager
    def of_successor(self, generation: str) -> Iterator[Tables]:
        """Empty tables for the log's next generation, which are kept if the block succeeds."""
        with _kept_if_filled(Tables(self.clickhouse, f"{self._home.name}_{generation}")) as tables:
            yield tables

    @contextmanager
    def scratch(self) -> Iterator[Tables]:
        """Empty tables that are dropped afterwards."""
        tables = self._new_tables()
        try:
            yield tables
        finally:
            tables.drop()

    @contextmanager
    def replacement(self) -> Iterator[Tables]:
        """Empty tables that replace the current ones if the block succeeds. The old ones are not opened."""
        self._create_home()
        old = self._current_name()
        with _kept_if_filled(self._new_tables()) as tables:
            yield tables
        self._home.command(
            "INSERT INTO rebuilds SELECT max(number) + 1, {name:String} FROM rebuilds",
            {"name": tables.name},
        )
        self._tables = tables
        point_views_at(self._home, tables.name)
        self._home.command(f"DROP DATABASE IF EXISTS {old} SYNC")
