"""Splits a rendered prompt into chat messages at its role lines."""

import ast
import json
import re
from typing import Any

from evalog.schemas.errors import InvalidInputError

_ROLES = "system|user|assistant|function|tool"
_FIELDS = "name|content|tool_call_id|tool_calls"
_SPACE = r"[^\S\n]*"
_FLAGS = re.IGNORECASE | re.MULTILINE
_ROLE_LINE = re.compile(rf"^{_SPACE}(?:#{_SPACE})?({_ROLES}){_SPACE}:{_SPACE}$", _FLAGS)
_FIELD_LINE = re.compile(rf"^{_SPACE}(?:##?{_SPACE})?({_FIELDS}){_SPACE}:{_SPACE}$", _FLAGS)
_HEADER_COLON = re.compile(
    rf"^({_SPACE}(?:##?{_SPACE})?(?:{_ROLES}|{_FIELDS}){_SPACE}):(?={_SPACE}$)", _FLAGS
)
# A code point that Unicode sets aside for a program's private use; it stands in for a header's colon.
_HIDDEN_COLON = "\ufdd0"


def guard(value: Any) -> Any:
    """Returns `value` with its role lines disguised, so that `parse_chat` keeps them as content."""
    if isinstance(value, str):
        return _HEADER_COLON.sub(rf"\1{_HIDDEN_COLON}", value)
    if isinstance(value, list):
        return [guard(item) for item in value]
    if isinstance(value, dict):
        return {guard(key): guard(item) for key, item in value.items()}
    return value


def unguard(text: str) -> str:
    # A template that prints a list, or uses `tojson`, writes the character as an escape.
    return text.replace(_HIDDEN_COLON, ":").replace(r"\ufdd0", ":")


def parse_chat(prompt: str) -> list[dict[str, Any]]:
    preamble, *parts = _ROLE_LINE.split(prompt)
    if preamble.strip() or not parts:
        raise InvalidInputError("a chat prompt must start with a role on a line of its own, such as 'user:'")
    return [_message(role.lower(), body) for role, body in zip(parts[::2], parts[1::2], strict=True)]


def _message(role: str, body: str) -> dict[str, Any]:
    preamble, *parts = _FIELD_LINE.split(body)
    fields: dict[str, Any] = {
        name.lower(): unguard(text).strip() for name, text in zip(parts[::2], parts[1::2], strict=True)
    }
    if preamble.strip() or not ("content" in fields or "tool_calls" in fields):
        fields = {"content": unguard(body).strip()}
    if (needed := {"function": "name", "tool": "tool_call_id"}.get(role)) and needed not in fields:
        raise InvalidInputError(f"a {role} message needs the headers '{needed}:' and 'content:'")
    if "tool_calls" in fields:
        fields = {"content": None} | fields | {"tool_calls": _read_tool_calls(fields["tool_calls"])}
    return {"role": role} | fields


def _read_tool_calls(text: str) -> Any:
    for read in (json.loads, ast.literal_eval):
        try:
            return read(text)
        except (ValueError, SyntaxError):
            continue
    raise InvalidInputError("'tool_calls:' must be followed by a list")
