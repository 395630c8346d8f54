"""JSON values: written and read back exactly, big integers and key order included."""

import json
import math
import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

import msgspec

from evalog.schemas.errors import InvalidInputError
from evalog.schemas.limits import MAX_DEPTH

JsonObject = dict[str, Any]

_ESCAPED_QUOTE_OR_BACKSLASH = re.compile(rb'\\["\\]')
_BRACES_TO_BRACKETS = bytes.maketrans(b"{}", b"[]")
_NOT_BRACKET_OR_QUOTE = bytes(byte for byte in range(256) if byte not in b'[]{}"')


def _to_builtin(value: Any) -> Any:
    """Unwraps what data tools put in records: numpy values, timestamps, subclasses of JSON types."""
    for method in ("tolist", "to_pydatetime", "model_dump"):
        if hasattr(value, method) and (plain := getattr(value, method)()) is not value:
            return plain
    for builtin in (str, int, float):
        if isinstance(value, builtin):
            return builtin(value)
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"a {type(value).__name__} is not a JSON value")


_encode = msgspec.json.Encoder(enc_hook=_to_builtin).encode
loads = msgspec.json.Decoder().decode


def dumps(value: Any) -> str:
    """JSON text of a value that is known to be JSON. NaN and infinity become null."""
    return _encode(value).decode()


def encode_exactly(value: Any, name: str) -> bytes:
    """Encodes a user's value as JSON, and refuses any value that would not be read back unchanged.

    The error names the offending value by its path, which starts with `name`.
    """
    try:
        encoded = _encode(value)
    except (TypeError, ValueError, RecursionError) as error:
        check_value(value, name)
        raise InvalidInputError(f"{name or 'the value'} is not JSON: {error}") from None
    if may_be_too_deep(encoded) or not _comes_back(value, encoded):
        check_value(value, name)
    return encoded


def _comes_back(value: Any, encoded: bytes) -> bool:
    """A quick check that the JSON decodes to the same value, so that most values need no `check_value`.

    A Struct's fields are typed, so the only thing that it can lose is NaN, which is encoded as null.
    """
    if isinstance(value, msgspec.Struct):
        return b"null" not in encoded
    try:
        return bool(loads(encoded) == value)
    except (ValueError, TypeError):
        return False


def may_be_too_deep(encoded: bytes) -> bool:
    """A quick test of valid JSON text. False means that it is not too deep; after True, ask `check_value`."""
    # Most values have too few brackets to be deep. Removing a rare byte is four times as fast as counting it.
    if len(encoded) - len(encoded.replace(b"{", b"").replace(b"[", b"")) < MAX_DEPTH:
        return False
    brackets = _brackets_outside_strings(encoded)
    for _ in range(MAX_DEPTH - 2):
        if not brackets:
            break
        # Each pass removes the innermost level of arrays and objects.
        brackets = brackets.replace(b"[]", b"")
    return bool(brackets)


def _brackets_outside_strings(encoded: bytes) -> bytes:
    """Reduces JSON text to the brackets of its arrays and objects, with braces written as square brackets."""
    if b"\\" in encoded:
        encoded = _ESCAPED_QUOTE_OR_BACKSLASH.sub(b"", encoded)
    marks = encoded.translate(_BRACES_TO_BRACKETS, delete=_NOT_BRACKET_OR_QUOTE)
    # Every second piece between quotes is inside a string. Dropping adjacent quotes first leaves few pieces.
    return b"".join(marks.replace(b'""', b"").split(b'"')[::2])


def check_value(value: Any, name: str) -> None:
    """Raises InvalidInputError at the first NaN, half surrogate pair, foreign type or excess depth."""
    if problem := _find_problem(value, 0):
        path, cause = problem
        field = f"{name}{path}".removeprefix(".")
        raise InvalidInputError(f"{field or 'the value'} {cause}", field=field)


def _find_problem(value: Any, depth: int) -> tuple[str, str] | None:
    """Returns the path and a description of the first thing that JSON cannot hold, or None."""
    if value is None or isinstance(value, int):
        return None
    if isinstance(value, str):
        try:
            value.isascii() or value.encode()
        except UnicodeEncodeError:
            return "", "holds half a surrogate pair, which is not text"
        return None
    if isinstance(value, float):
        return None if math.isfinite(value) else ("", f"is {json.dumps(value)}, which JSON cannot hold")
    if isinstance(value, Decimal) and not value.is_finite():
        return _find_problem(float(value), depth)
    if isinstance(value, dict) and len({key if type(key) is str else str(key) for key in value}) < len(value):
        return "", "has two keys that are the same as text"
    if not isinstance(value, dict | list | tuple):
        try:
            if isinstance(value, bytes | bytearray | set | frozenset):
                raise TypeError
            return _find_problem(msgspec.to_builtins(value, enc_hook=_to_builtin), depth)
        except TypeError:
            return "", f"is a {type(value).__name__}, which JSON cannot hold"
    if depth >= MAX_DEPTH:
        return "", f"is nested more than {MAX_DEPTH} levels deep"
    is_object = isinstance(value, dict)
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        if is_object and (problem := _find_problem(key, depth)):
            return "", f"has a key that {problem[1]}"
        if problem := _find_problem(item, depth + 1):
            # The top of a very long path is enough to find the value.
            step = f".{key}" if is_object else f"[{key}]"
            return step + (problem[0] if depth < 8 else ""), problem[1]
    return None
