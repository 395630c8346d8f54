"""Converts values to the types that a flow declares, by prompt flow's rules."""

import json
from collections.abc import Callable
from typing import Any

from evalog.schemas.errors import InvalidInputError


def _to_bool(value: Any) -> bool:
    if isinstance(value, bool):
        return value
    return {"true": True, "false": False}[value.lower()]


def _to_list(value: Any) -> list[Any]:
    parsed = json.loads(value) if isinstance(value, str) else value
    if not isinstance(parsed, list):
        raise TypeError
    return parsed


def _to_object(value: Any) -> Any:
    try:
        return json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return value


CONVERTERS: dict[str, Callable[[Any], Any]] = {
    "string": str,
    "int": int,
    "double": float,
    "bool": _to_bool,
    "list": _to_list,
    "object": _to_object,
}


def coerce(value: Any, type_name: str, input_name: str) -> Any:
    try:
        return CONVERTERS[type_name](value)
    except (ValueError, TypeError, KeyError, AttributeError, OverflowError, RecursionError):
        raise InvalidInputError(
            f"input {input_name!r} has type {type_name}, which {repr(value)[:80]} is not", field=input_name
        ) from None
