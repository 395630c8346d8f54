"""Bringing a database up to date with the files in projections/migrations."""

import logging
from importlib.resources import files

from evalog.projections.storage.clickhouse import Database
from evalog.schemas.errors import IntegrityError
from evalog.schemas.hashes import hash_of

# What is logged here is shown at every log level, since someone is waiting for it to finish.
progress_log = logging.getLogger("evalog.progress")

_FOLDER = files("evalog.projections").joinpath("migrations")
# A migration with this ending is right only for empty tables, so tables that lack it are rebuilt from the log.
_NEEDS_REBUILD = ".rebuild.sql"

# A checkpoint is only as durable as the rows behind it. The class Checkpoints explains the two cases.
_SERVER_DURABILITY = "fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1"
# Merged parts keep their sources until the kernel has written them, and a power cut may break many parts.
_EMBEDDED_DURABILITY = """old_parts_lifetime = 60, max_suspicious_broken_parts = 1000000,
    max_suspicious_broken_parts_bytes = 1099511627776"""
# These settings halve the number of streams in a small part. Older servers do not know them.
_EMBEDDED_LAYOUT = """write_marks_for_substreams_in_compact_parts = 0, string_serialization_version = 'single_stream',
    auto_statistics_types = ''"""


def _all_names() -> list[str]:
    return sorted(path.name for path in _FOLDER.iterdir())


def migrations_fingerprint() -> str:
    """Eight hex digits that are the same in all releases that have the same migrations."""
    return hash_of(*_all_names()).hex()[:8]


class Migrations:
    """The migrations that one database has had, and those that it lacks. A missing database is created."""

    def __init__(self, database: Database) -> None:
        self._database = database
        Database(database.clickhouse, "default").command(f"CREATE DATABASE IF NOT EXISTS {database.name}")
        database.command(
            "CREATE TABLE IF NOT EXISTS migrations (name String) ENGINE = MergeTree ORDER BY name"
        )
        self._applied = {name for (name,) in database.query("SELECT name FROM migrations")}
        if unknown := self._applied.difference(_all_names()):
            raise IntegrityError(
                f"the tables were migrated by a newer evalog ({max(unknown)}); upgrade this one"
            )
        self._pending = [name for name in _all_names() if name not in self._applied]

    @property
    def need_rebuild(self) -> bool:
        return bool(self._applied) and any(name.endswith(_NEEDS_REBUILD) for name in self._pending)

    def apply(self) -> None:
        """Every statement can be repeated, so a crash half-way, or a second process doing the same, is harmless."""
        is_embedded = self._database.clickhouse.embedded
        settings = f"{_EMBEDDED_DURABILITY}, {_EMBEDDED_LAYOUT}" if is_embedded else _SERVER_DURABILITY
        for number, name in enumerate(self._pending, 1):
            if self._applied:
                progress_log.info("migrating the tables: %s (%d of %d)", name, number, len(self._pending))
            sql = _FOLDER.joinpath(name).read_text("utf-8").replace("{durability}", settings)
            for statement in filter(str.strip, sql.split(";\n")):
                self._database.command(statement)
        # They are recorded together. Otherwise new tables that are half made would look like an earlier release's.
        if self._pending:
            self._database.command(
                "INSERT INTO migrations SELECT arrayJoin({names:Array(String)})", {"names": self._pending}
            )
