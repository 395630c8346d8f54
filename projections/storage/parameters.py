"""Sending query parameters to a ClickHouse server inside the statement, which is the request's body.

Its own way takes them as HTTP fields. By default a server refuses a field over 128 KiB, and fields in a URL would
put users' text into the log of any proxy on the way.
"""

import re
from base64 import b64encode
from typing import Any

from clickhouse_connect.driver.binding import str_query_value

_PLACEHOLDER = re.compile(r"\{(\w+):([\w(), ]+)\}")


def with_constants(sql: str, parameters: dict[str, Any]) -> str:
    """Replaces each placeholder, such as {name:String}, with a constant of that type."""
    return _PLACEHOLDER.sub(lambda found: _constant(parameters[found[1]], found[2]), sql)


def _constant(value: Any, clickhouse_type: str) -> str:
    """The value is written in Base64, so that nothing in it can be read as SQL."""
    if not isinstance(value, bytes):
        value = (value if isinstance(value, str) else str_query_value(value)).encode()
    return f"CAST(base64Decode('{b64encode(value).decode()}') AS {clickhouse_type})"
