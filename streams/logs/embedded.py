"""The default log: one SQLite file, fsynced on every append."""

import sqlite3
import threading
import uuid
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from evalog.schemas.encoding.generations import FIRST_GENERATION, generation_after
from evalog.schemas.errors import UnavailableError
from evalog.schemas.names import now_ms
from evalog.streams.logs.base import TOPIC_PARTITIONS, TRACES, WRITES_PAUSED, Log, LogMessage, Outgoing
from evalog.streams.logs.disk import sync

LOG_FILE = "log.sqlite"
_SCHEMA = """
    CREATE TABLE IF NOT EXISTS generation (name TEXT NOT NULL);
    CREATE TABLE IF NOT EXISTS topics (name TEXT PRIMARY KEY, id TEXT NOT NULL, partitions INTEGER NOT NULL);
    CREATE TABLE IF NOT EXISTS messages (
        topic TEXT NOT NULL, partition INTEGER NOT NULL, offset INTEGER NOT NULL,
        time INTEGER NOT NULL, key TEXT NOT NULL, value BLOB NOT NULL,
        PRIMARY KEY (topic, partition, offset));
    -- Where a partition begins once messages have expired, which is also its end if none is left.
    CREATE TABLE IF NOT EXISTS starts (
        topic TEXT NOT NULL, partition INTEGER NOT NULL, offset INTEGER NOT NULL, PRIMARY KEY (topic, partition));
"""
_PARTITION = "topic = ? AND partition = ?"
_EXPIRED_PER_TRANSACTION = 200


def _remove(database: Path) -> None:
    for ending in ("-wal", "-shm", ""):
        database.with_name(database.name + ending).unlink(missing_ok=True)


def _rename(old: Path, new: Path) -> None:
    old.replace(new)
    sync(new.parent)


class EmbeddedLog(Log):
    """Only one process may have it open, so the caller must hold the data directory's lock."""

    def __init__(self, path: Path, generation: str = FIRST_GENERATION) -> None:
        """`generation` is used only if the log does not exist yet."""
        self._path = path
        self.location = str(path.resolve())
        self._draft, self._finished = (path.with_name(f"{stage}-{path.name}") for stage in ("draft", "next"))
        _remove(self._draft)
        if self._finished.exists():
            _remove(path)
            _rename(self._finished, path)
        self._paused = False
        self._readers: list[sqlite3.Connection] = []
        self._write_lock = threading.Lock()
        try:
            self._writer = self._connect()
            self._writer.executescript(f"PRAGMA page_size = 16384; PRAGMA journal_mode = WAL; {_SCHEMA}")
        except sqlite3.OperationalError as error:
            raise UnavailableError(f"the log {path} cannot be opened: {error}; is the disk full?") from error
        with self._writing() as connection:
            connection.execute("INSERT OR IGNORE INTO generation (rowid, name) VALUES (1, ?)", [generation])
            [self.generation] = connection.execute("SELECT name FROM generation").fetchone()
            topics = [(name, uuid.uuid4().hex, count) for name, count in TOPIC_PARTITIONS.items()]
            connection.executemany("INSERT OR IGNORE INTO topics VALUES (?, ?, ?)", topics)
            self._topics = {
                name: (id_, count) for name, id_, count in connection.execute("SELECT * FROM topics")
            }
        self._starts = {name: self._offsets(name, "max(offset) FROM starts") for name in self._topics}
        self._ends = {
            name: list(map(max, self._starts[name], self._offsets(name, "max(offset) + 1 FROM messages")))
            for name in self._topics
        }
        # A topic's event is set after each append, to wake the loop that feeds its processor.
        self.appended = {name: threading.Event() for name in self._topics}

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self._path, check_same_thread=False)
        connection.executescript(
            "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = FAST"
        )
        return connection

    def _offsets(self, topic: str, what: str) -> list[int]:
        sql = f"SELECT {what} WHERE {_PARTITION}"
        return [
            self._writer.execute(sql, (topic, at)).fetchone()[0] or 0 for at in range(self.partitions(topic))
        ]

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._writer:
                yield self._writer
        except sqlite3.OperationalError as error:
            raise UnavailableError(f"the log cannot be written: {error}") from error

    def partitions(self, topic: str) -> int:
        return int(self._topics[topic][1])

    def identity(self, topic: str) -> str:
        return "{}/{}".format(*self._topics[topic])

    def append(self, topic: str, messages: Sequence[Outgoing]) -> list[int]:
        now = now_ms()
        rows = []
        with self._write_lock:
            if self._paused:
                raise UnavailableError(WRITES_PAUSED)
            ends = self.ends(topic)
            for partition, key, value, time in messages:
                rows.append((topic, partition, ends[partition], time or now, key, value))
                ends[partition] += 1
            with self._writing() as connection:
                connection.executemany("INSERT INTO messages VALUES (?, ?, ?, ?, ?, ?)", rows)
            self._ends[topic] = ends
        self.appended[topic].set()
        return [row[2] for row in rows]

    def read(self, topic: str, partition: int, offset: int, max_bytes: int) -> list[LogMessage]:
        end = self._ends[topic][partition]
        sql = f"""SELECT partition, offset, key, value, time FROM messages
                  WHERE {_PARTITION} AND offset BETWEEN ? AND ? ORDER BY offset"""
        messages = []
        with self._reading() as connection:
            cursor = connection.execute(sql, (topic, partition, offset, end - 1))
            for row in cursor:
                # The fields go by position, because this runs for every message that is read.
                messages.append(LogMessage(*row))
                max_bytes -= len(row[3])
                if max_bytes <= 0:
                    break
            cursor.close()
        return messages

    @contextmanager
    def _reading(self) -> Iterator[sqlite3.Connection]:
        try:
            try:
                connection = self._readers.pop()
            except IndexError:
                connection = self._connect()
            yield connection
        except sqlite3.OperationalError as error:
            raise UnavailableError(f"the log cannot be read: {error}") from error
        self._readers.append(connection)

    def starts(self, topic: str) -> list[int]:
        return list(self._starts[topic])

    def ends(self, topic: str) -> list[int]:
        return list(self._ends[topic])

    def expire_traces(self, before_ms: int) -> None:
        for partition in range(self.partitions(TRACES)):
            while self._expire_some(partition, before_ms):
                pass

    def _expire_some(self, partition: int, before_ms: int) -> bool:
        """Works in small transactions, so that appends are not kept waiting."""
        with self._write_lock:
            start, end = self._starts[TRACES][partition], self._ends[TRACES][partition]
            with self._writing() as connection:
                sql = f"SELECT min(offset) FROM messages WHERE {_PARTITION} AND offset < ? AND time >= ?"
                limit = min(start + _EXPIRED_PER_TRANSACTION, end)
                [kept] = connection.execute(sql, (TRACES, partition, limit, before_ms)).fetchone()
                if (new_start := limit if kept is None else kept) == start:
                    return False
                connection.execute(
                    f"DELETE FROM messages WHERE {_PARTITION} AND offset < ?", (TRACES, partition, new_start)
                )
                connection.execute(
                    "INSERT OR REPLACE INTO starts VALUES (?, ?, ?)", (TRACES, partition, new_start)
                )
            self._starts[TRACES][partition] = new_start
        return True

    @contextmanager
    def successor(self) -> Iterator[Log]:
        with self._write_lock:
            self._paused = True
        try:
            with closing(EmbeddedLog(self._draft, generation_after(self.generation))) as draft:
                yield draft
                with draft._writing() as connection:
                    # Closing the log would also checkpoint, but would not report a failure.
                    connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            _rename(self._draft, self._finished)
        finally:
            _remove(self._draft)
            self._paused = self.is_superseded()

    def is_superseded(self) -> bool:
        return self._finished.exists()

    def close(self) -> None:
        with self._write_lock:
            for connection in (*self._readers, self._writer):
                connection.close()
