"""Lists and objects that people and programs have put in text cells."""

import ast
import re
import warnings
from collections.abc import Callable
from typing import Any

import msgspec

from evalog.schemas.errors import InvalidInputError
from evalog.schemas.values import loads

_BULLET = re.compile(r"^[-*•]\s+")
_QUOTED_LIST = re.compile(r"""\s*\[\s*["'“{]""")


def read_structure(text: str) -> Any:
    """Parses a list or an object that is written as JSON or, as pandas does, in Python's notation.

    Any other text is returned unchanged.
    """
    if not text.lstrip().startswith(("[", "{")):
        return text
    try:
        return loads(text)
    except (msgspec.DecodeError, RecursionError):
        pass
    # Python would join the items of numpy's ['a' 'b'] into one.
    if re.search(r"""['"]\s+['"]""", text):
        return text
    try:
        with warnings.catch_warnings(action="ignore"):
            value = ast.literal_eval(text.strip())
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return text
    return value if isinstance(value, list | dict) else text


def _read_list(text: str) -> Any:
    """Reads a list in brackets, or else takes each line as an item. Commas and semicolons do not split items."""
    value = read_structure(text)
    if not isinstance(value, str):
        return value
    if _QUOTED_LIST.match(text):
        raise InvalidInputError('the list is not valid JSON; write ["a", "b"], or one item on each line')
    return [_BULLET.sub("", line.strip()) for line in text.split("\n") if line.strip()]


def _read_documents(text: str) -> Any:
    value = _read_list(text)
    items = value if isinstance(value, list) else [value]
    return [{"doc_uri": item} if isinstance(item, str) else item for item in items]


# These reserved expectations must be lists, so a cell that holds text is converted by the function given here.
LIST_READERS: dict[str, Callable[[str], Any]] = {
    "expected_facts": _read_list,
    "expected_retrieved_context": _read_documents,
}
