"""A set of evalog's tables, and which of several sets is the current one.

Each set lives in a ClickHouse database of its own. A rebuild, an upgrade or an erasure fills a new set beside
the current one and then switches to it. The home database, usually `evalog`, records which set is current.
"""

import re
import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from evalog.projections.storage.checkpoints import Checkpoints
from evalog.projections.storage.clickhouse import ClickHouse, Database
from evalog.projections.storage.migrating import Migrations, migrations_fingerprint
from evalog.projections.storage.views import point_views_at
from evalog.schemas.encoding.generations import FIRST_GENERATION, GENERATION_PATTERN, is_obsolete
from evalog.schemas.errors import UnavailableError

# Everything in a process waits for outdated tables. Looking them up for each caller would slow their rebuild.
_OUTDATED_SECONDS = 1


class Tables(Database):
    """One whole set of the tables. With `migrate`, they are created or brought up to date first."""

    def __init__(self, clickhouse: ClickHouse, name: str, *, migrate: bool = True) -> None:
        super().__init__(clickhouse, name)
        if migrate:
            Migrations(self).apply()
        self.checkpoints = Checkpoints(self)

    def drop(self) -> None:
        _drop_database(self.clickhouse, self.name)


def _drop_database(clickhouse: ClickHouse, name: str) -> None:
    Database(clickhouse, "default").command(f"DROP DATABASE IF EXISTS {name} SYNC")


@contextmanager
def _kept_if_filled(tables: Tables) -> Iterator[Tables]:
    try:
        yield tables
        tables.checkpoints.save()
    except BaseException:
        tables.drop()
        raise


class OutdatedTablesError(UnavailableError):
    """The current tables cannot be used until they have been rebuilt for this release."""

    def __init__(self, name: str, progress: str) -> None:
        super().__init__(f"the tables are being rebuilt for this release of evalog: {progress}")
        self.name = name


class TableSets:
    """The sets of tables of one generation of the log. Nothing connects until they are first needed."""

    def __init__(self, clickhouse: ClickHouse, generation: str = FIRST_GENERATION) -> None:
        self.clickhouse = clickhouse
        # What readers are told while the current tables are outdated.
        self.upgrade_progress = "starting"
        self._generation = generation
        self._home = Database(clickhouse, clickhouse.database)
        self._base_name = f"{clickhouse.database}_{generation}"
        self._upgrade_name = f"{self._base_name}_{migrations_fingerprint()}"
        self._tables: Tables | None = None
        self._outdated_name = ""
        self._outdated_until = 0.0
        self._lock = threading.Lock()

    @property
    def current(self) -> Tables:
        return self._tables or self.refresh()

    def refresh(self) -> Tables:
        """Looks up the current tables again, since a rebuild in another process may have replaced them."""
        with self._lock:
            if self._tables is None:
                if time.monotonic() < self._outdated_until:
                    raise OutdatedTablesError(self._outdated_name, self.upgrade_progress)
                self._create_home()
                self._drop_obsolete()
            elif self.clickhouse.embedded:
                return self._tables
            name = self._current_name()
            if self._tables is None or self._tables.name != name:
                self._tables = self._opened(name)
            return self._tables

    def _opened(self, name: str) -> Tables:
        migrations = Migrations(Database(self.clickhouse, name))
        if (newer := self._current_name()) != name:
            # Another process has just switched. If it had dropped these tables, the line above made them again.
            self._drop_obsolete()
            return self._opened(newer)
        if migrations.need_rebuild:
            self._outdated_name, self._outdated_until = name, time.monotonic() + _OUTDATED_SECONDS
            raise OutdatedTablesError(name, self.upgrade_progress)
        migrations.apply()
        point_views_at(self._home, name)
        return Tables(self.clickhouse, name, migrate=False)

    def _create_home(self) -> None:
        Database(self.clickhouse, "default").command(f"CREATE DATABASE IF NOT EXISTS {self._home.name}")
        self._home.command(
            "CREATE TABLE IF NOT EXISTS rebuilds (number UInt32, database String) "
            "ENGINE = MergeTree ORDER BY number SETTINGS fsync_after_insert = 1, fsync_part_directory = 1"
        )

    def _drop_obsolete(self) -> None:
        """Drops the sets that were replaced and those of earlier generations, which may hold erased or expired text."""
        current, *replaced = self._names()
        for (name,) in self._home.query("SHOW DATABASES"):
            ours = re.fullmatch(rf"{self._home.name}_({GENERATION_PATTERN})(?:_[0-9a-f]{{8}})?", name)
            if ours and name != current and (name in replaced or is_obsolete(ours[1], self._generation)):
                _drop_database(self.clickhouse, name)

    def _names(self) -> list[str]:
        """Every set of this generation that has been the current one, newest first."""
        rebuilt = self._home.query(
            "SELECT database FROM rebuilds WHERE startsWith(database, {base:String}) "
            "ORDER BY number DESC, database",
            {"base": self._base_name},
        )
        return [*(str(name) for (name,) in rebuilt), self._base_name]

    def _current_name(self) -> str:
        return self._names()[0]

    def _new_tables(self) -> Tables:
        return Tables(self.clickhouse, f"{self._base_name}_{secrets.token_hex(4)}")

    @contextmanager
    def of_successor(self, generation: str) -> Iterator[Tables]:
        """Gives empty tables for the log's next generation, which are kept if the block succeeds."""
        with _kept_if_filled(Tables(self.clickhouse, f"{self._home.name}_{generation}")) as tables:
            yield tables

    @contextmanager
    def scratch(self) -> Iterator[Tables]:
        """Gives empty tables that are dropped afterwards."""
        tables = self._new_tables()
        try:
            yield tables
        finally:
            tables.drop()

    @contextmanager
    def replacement(self) -> Iterator[Tables]:
        """Gives empty tables that become the current ones if the block succeeds. The old ones may be damaged."""
        self._create_home()
        with _kept_if_filled(self._new_tables()) as tables:
            yield tables
        self.switch_to(tables)

    def outdated(self) -> Tables | None:
        """The current tables, as they are, if this release must rebuild them before it can use them."""
        try:
            _ = self.current
        except OutdatedTablesError as error:
            return Tables(self.clickhouse, error.name, migrate=False)
        return None

    def for_upgrade(self) -> Tables:
        """The tables that will replace outdated ones. Every process and every attempt gets the same set."""
        return Tables(self.clickhouse, self._upgrade_name)

    def switch_to(self, tables: Tables) -> None:
        """Makes these tables the current ones, and drops the old ones and any unfinished upgrade."""
        with self._lock:
            old = self._current_name()
            self._home.command(
                "INSERT INTO rebuilds SELECT max(number) + 1, {name:String} FROM rebuilds",
                {"name": tables.name},
            )
            self._tables = tables
        point_views_at(self._home, tables.name)
        for name in {old, self._upgrade_name} - {tables.name}:
            _drop_database(self.clickhouse, name)
