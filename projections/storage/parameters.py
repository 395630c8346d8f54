"""Sending query parameters of any size to a ClickHouse server."""

import re
from base64 import b64encode
from typing import Any

from clickhouse_connect.driver.binding import str_query_value

# Parameters travel as HTTP fields. By default a server refuses a field over 128 KiB, and limits their number.
# Below this many characters in all, they are safely within both limits however they are escaped.
_MOST_SENT_AS_FIELDS = 4096
_PLACEHOLDER = re.compile(r"\{(\w+):([\w(), ]+)\}")


def fitted_to_http(sql: str, parameters: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """Leaves small parameters as they are, and moves large ones into the statement, which is the request's body."""
    if len(repr(parameters)) <= _MOST_SENT_AS_FIELDS:
        return sql, parameters
    return _PLACEHOLDER.sub(lambda found: _constant(parameters[found[1]], found[2]), sql), {}


def _constant(value: Any, clickhouse_type: str) -> str:
    """The value is written in Base64, so that nothing in it can be read as SQL."""
    if not isinstance(value, bytes):
        value = (value if isinstance(value, str) else str_query_value(value)).encode()
    return f"CAST(base64Decode('{b64encode(value).decode()}') AS {clickhouse_type})"
