"""Connections to ClickHouse, embedded or a server, and the few ways we talk to it."""

import os
import socket
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import SplitResult, unquote, urlsplit

import clickhouse_connect
import msgspec
from clickhouse_connect.driver.client import Client
from clickhouse_connect.driver.exceptions import ClickHouseError
from clickhouse_connect.driver.httputil import get_pool_manager_options
from urllib3 import BaseHTTPResponse, PoolManager
from urllib3.exceptions import HTTPError, ProtocolError

from evalog.projections.storage.parameters import with_constants
from evalog.schemas.errors import InvalidInputError, UnavailableError
from evalog.schemas.hashes import hash_of
from evalog.schemas.limits import MIB

Row = TypeVar("Row", bound=msgspec.Struct)
Parameters = Mapping[str, Any]

_SETTINGS = {
    # An asynchronous insert would wait for a timer before it is written.
    "async_insert": 0,
    # All rows with the same key are in one partition, so FINAL need not merge across partitions.
    "do_not_merge_across_partitions_select_final": 1,
    # One insert of a replay may cover more days than the default allows. A query with many rules or large
    # parameters may be longer than the defaults allow.
    "max_partitions_per_insert_block": 0,
    "max_query_size": 64 * MIB,
    "max_ast_elements": 10_000_000,
    "max_expanded_ast_elements": 10_000_000,
    # By default ClickHouse refuses to drop more than 50 GB, which would fail a rebuild, an erasure or retention.
    "max_table_size_to_drop": 0,
    "max_partition_size_to_drop": 0,
    # Compiling a query to machine code takes longer than our short queries run.
    "compile_expressions": 0,
    "compile_aggregate_expressions": 0,
    "compile_sort_description": 0,
}
# The defaults let the engine's caches grow to gigabytes.
_EMBEDDED_CACHES = {"mark_cache_size": 64 * MIB, "index_mark_cache_size": 16 * MIB, "columns_cache_size": 0}
# Column statistics cost each short query a millisecond. Older servers lack these settings, so only
# the embedded engine gets them.
_EMBEDDED_SETTINGS = {**_SETTINGS, "use_statistics": 0, "use_query_condition_cache": 0}
# With these errors the statement or its rows are at fault, so waiting would not help: ILLEGAL_TYPE_OF_ARGUMENT,
# ILLEGAL_COLUMN, UNKNOWN_FUNCTION, UNKNOWN_IDENTIFIER, TYPE_MISMATCH, SYNTAX_ERROR and INCORRECT_DATA.
_OUR_FAULT_CODES = (43, 44, 46, 47, 53, 62, 117)
_INSERTERS = ThreadPoolExecutor(16, "insert")
_TIMES_AS_NUMBERS = {"Date": "int", "DateTime": "int", "DateTime64": "int"}


def _parsed(location: str) -> SplitResult:
    """Parses the URL. The error never quotes it, because any part of a malformed URL may be a password."""
    with suppress(ValueError):
        url = urlsplit(location)
        is_whole = not (url.query or url.fragment or "@" in url.path)
        if url.scheme in ("http", "https") and url.hostname and url.port != 0 and is_whole:
            return url
    raise InvalidInputError(
        "--clickhouse must be a URL like https://USER:PASSWORD@HOST:8443/DATABASE, with the password percent-encoded"
    )


class _WholeReplies(PoolManager):
    """Rejects a reply that was cut inside its headers. Python would take it for a complete reply with no rows."""

    def urlopen(self, *arguments: Any, **options: Any) -> BaseHTTPResponse:
        response = super().urlopen(*arguments, **options)
        if not (response.chunked or response.headers.get("Content-Length")):
            response.close()
            raise ProtocolError("the reply was cut short")
        return response


class ClickHouse:
    """A pool of clients. Whatever goes wrong in ClickHouse surfaces as UnavailableError."""

    def __init__(self, location: Path | str, ca_file: Path | None = None) -> None:
        """`location` is a directory for the embedded engine, or a server's URL.

        Processes that use the same tables have the same `identity`. The attribute `location` has no password.
        """
        self.embedded = isinstance(location, Path)
        self.database = "evalog"
        self._idle: list[Client] = []
        self._options: dict[str, Any]
        if isinstance(location, Path):
            self._options = {
                "interface": "chdb",
                "path": str(location),
                "chdb_options": _EMBEDDED_CACHES,
                "settings": _EMBEDDED_SETTINGS,
            }
            self.location = str(location.resolve())
            self.identity = hash_of(socket.gethostname(), self.location).hex()[:12]
            return
        url = _parsed(location)
        if ca_file and url.scheme != "https":
            raise InvalidInputError("--clickhouse-ca-file needs an https URL")
        self.database = url.path.strip("/") or self.database
        if not (self.database.isascii() and self.database.isidentifier()):
            raise InvalidInputError("the ClickHouse database name may have only letters, digits and '_'")
        self.identity = self.database
        self.location = f"{url.scheme}://{url.netloc.rpartition('@')[2]}/{self.database}"
        self._options = {
            "interface": url.scheme,
            "host": url.hostname,
            "port": url.port or 0,
            "username": unquote(url.username or "default"),
            "password": unquote(url.password or ""),
            "autogenerate_session_id": False,
            "connect_timeout": 3,
            "settings": _SETTINGS,
            "pool_mgr": _WholeReplies(
                **get_pool_manager_options(maxsize=32, ca_cert=str(ca_file) if ca_file else None)
            ),
        }

    @contextmanager
    def client(self, database: str | None = None) -> Iterator[Client]:
        client = None
        try:
            try:
                client = self._idle.pop()
            except IndexError:
                client = clickhouse_connect.get_client(**self._options)
            client.database = database or "default"
            yield client
        except (ClickHouseError, HTTPError, OSError) as error:
            if getattr(error, "code", None) in _OUR_FAULT_CODES:
                raise
            raise UnavailableError(f"ClickHouse is unavailable: {_cause_of(error)}") from error
        finally:
            if client is not None:
                self._idle.append(client)

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()
        if connections := self._options.get("pool_mgr"):
            connections.clear()


class Database:
    """One database. Rows are Structs whose fields are named after columns; times are numbers."""

    def __init__(self, clickhouse: ClickHouse, name: str) -> None:
        self.clickhouse = clickhouse
        self.name = name

    def _statement(self, sql: str, parameters: Parameters | None) -> tuple[str, dict[str, Any]]:
        given = dict(parameters or {})
        return (sql, given) if self.clickhouse.embedded else (with_constants(sql, given), {})

    def command(self, sql: str, parameters: Parameters | None = None) -> None:
        with self.clickhouse.client(self.name) as client:
            client.command(*self._statement(sql, parameters))

    def query(
        self, sql: str, parameters: Parameters | None = None, **options: Any
    ) -> Sequence[Sequence[Any]]:
        with self.clickhouse.client(self.name) as client:
            result = client.query(
                *self._statement(sql, parameters), query_formats=_TIMES_AS_NUMBERS, **options
            )
            return result.result_rows

    def select(self, row_type: type[Row], rest: str, parameters: Parameters | None = None) -> list[Row]:
        """Runs `SELECT <the fields of row_type> <rest>`."""
        sql = f"SELECT {', '.join(row_type.__struct_fields__)} {rest}"
        # The fields go by position, which is faster. The columns were selected in the same order just above.
        return [
            row_type(*row) for row in self.query(sql, parameters, column_formats=_binary_columns(row_type))
        ]

    def raw(self, sql: str, parameters: Parameters, output_format: str) -> bytes:
        with self.clickhouse.client(self.name) as client:
            return client.raw_query(*self._statement(sql, parameters), fmt=output_format)

    def insert(self, table: str, rows: Sequence[msgspec.Struct]) -> None:
        if rows:
            body = _as_message_pack(rows)
            with self.clickhouse.client(self.name) as client:
                client.raw_insert(table, rows[0].__struct_fields__, body, fmt="MsgPack")

    def start_inserts(self, tables: Mapping[str, Sequence[msgspec.Struct]]) -> list[Future[None]]:
        """Inserts in the background, side by side and in no order."""
        return [_INSERTERS.submit(self.insert, table, rows) for table, rows in tables.items() if rows]

    def make_durable(self) -> None:
        """Flushes the embedded engine's writes to disk. A server's tables fsync each insert, so they need nothing."""
        if self.clickhouse.embedded:
            os.sync()


def _cause_of(error: BaseException) -> str:
    """Returns the name of ClickHouse's error, or else the text of the innermost cause.

    The full message is avoided. ClickHouse's may quote a statement or a row, and the HTTP client's quotes the URL.
    """
    if name := getattr(error, "name", None):
        return str(name)
    return _cause_of(error.__cause__) if error.__cause__ else str(error)[:500]


@cache
def _binary_columns(row_type: type[msgspec.Struct]) -> dict[str, str]:
    return {field.name: "bytes" for field in msgspec.structs.fields(row_type) if field.type is bytes}


@cache
def _float_columns(row_type: type[msgspec.Struct]) -> list[int]:
    return [
        at for at, field in enumerate(msgspec.structs.fields(row_type)) if field.type in (float, float | None)
    ]


def _as_message_pack(rows: Sequence[msgspec.Struct]) -> bytes:
    """Encodes the rows as one flat sequence of MessagePack values, with no array around them.

    ClickHouse parses this format outside the GIL, whereas building Native blocks in Python would hold the GIL.
    """
    values, width = (
        list(chain.from_iterable(map(msgspec.structs.astuple, rows))),
        len(rows[0].__struct_fields__),
    )
    for at in _float_columns(type(rows[0])):
        # ClickHouse refuses a MessagePack integer for a float column.
        values[at::width] = [None if value is None else float(value) for value in values[at::width]]
    array_header = 1 if len(values) < 16 else 3 if len(values) < 1 << 16 else 5
    return msgspec.msgpack.encode(values)[array_header:]
