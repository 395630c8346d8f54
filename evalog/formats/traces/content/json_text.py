"""JSON as other programs write it: with NaN, half surrogate pairs and any depth."""

import json
import math
import re
from typing import Any

from evalog.schemas.limits import MAX_DEPTH
from evalog.schemas.values import dumps, loads

STRING_TOKEN = r'"(?:[^"\\]++|\\.)*+"'

# Escaped backslashes and whole pairs are matched too, so that they are stepped over.
_SURROGATE = re.compile(r"\\(?:\\|ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(ud[89a-f][0-9a-f]{2}))", re.I)
# The closing quote is optional, so that an unclosed string is scanned only once.
_STRUCTURE = re.compile(STRING_TOKEN + r"?|[\[\]{}]|NaN|-?Infinity", re.S)


def repair_json(body: bytes, max_depth: int) -> str:
    """Makes a body parsable: bad text becomes U+FFFD, NaN is quoted, and nesting is cut off at `max_depth`."""
    text = _repair_surrogates(body.decode("utf-8-sig", "replace"))
    kept: list[str] = []
    depth = position = 0
    for match in _STRUCTURE.finditer(text):
        token = match[0]
        if token in "[{":
            depth += 1
            if depth == max_depth + 1:
                kept += text[position : match.start()], "[]" if token == "[" else "{}"
        elif token in "]}":
            depth -= 1
            if depth == max_depth:
                position = match.end()
        elif token[0] != '"' and depth <= max_depth:
            kept += text[position : match.start()], f'"{token}"'
            position = match.end()
    return "".join(kept) + (text[position:] if depth <= max_depth else "")


def decode(value: Any) -> Any:
    """Decodes JSON text. Any other value, and JSON that is too deep to store, is returned unchanged."""
    if type(value) is not str:
        return value
    try:
        try:
            decoded = loads(value)
        except ValueError:
            decoded = json.loads(_repair_surrogates(value), parse_constant=str, parse_float=_float_or_text)
    except (ValueError, RecursionError):
        return value
    if len(value) > 2 * MAX_DEPTH and value.count("[") + value.count("{") > MAX_DEPTH:
        return value if is_too_deep(decoded) else decoded
    return decoded


def decode_structure(value: Any) -> Any:
    """Decodes only a JSON object or array, for attributes that may be plain text. The text "42" stays text."""
    return decode(value) if type(value) is str and value.startswith(("{", "[")) else value


def as_text(value: Any) -> str:
    return value if type(value) is str else dumps(value)


def is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_DEPTH):
        level = [
            item
            for each in level
            if isinstance(each, dict | list)
            for item in (each.values() if isinstance(each, dict) else each)
        ]
        if not level:
            return False
    return any(isinstance(each, dict | list) for each in level)


def _repair_surrogates(text: str) -> str:
    return _SURROGATE.sub(lambda match: "\ufffd" if match[1] else match[0], text)


def _float_or_text(text: str) -> float | str:
    number = float(text)
    return number if math.isfinite(number) else text
