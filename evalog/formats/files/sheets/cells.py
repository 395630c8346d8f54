"""How a JSON value is written in a cell of an exported sheet, so that spreadsheets leave it alone.

A cell is normally plain text. Text that would be misread gets an apostrophe in front, as in `'=1+1`. A value
that a spreadsheet would damage is written as `json:` followed by its JSON. A column is called typed if its
heading ends in `(json)`, and there a cell that is valid JSON is read as that value.
"""

import re
from typing import Any

import msgspec

from evalog.schemas.errors import InvalidInputError
from evalog.schemas.values import dumps, loads

_EXACT = "json:"
_GUARD = "'"
_CONTINUED = "…"
# A little under the 32,767 UTF-16 units at which Excel cuts a cell off.
_CELL_UNITS = 32_000

# Characters that spreadsheets drop or change, and the underscore of xlsx's own escapes such as _x000D_.
FRAGILE = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]|_(?:(?=x[0-9a-fA-F]{1,4}_)|(?<=x005F_))"
)
_MONTHS = (
    "jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    "|sep(?:t(?:ember)?)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
)
# What a spreadsheet that opens a CSV file takes for a formula, an error, a truth value, a number or a date.
_CONVERTED = re.compile(
    rf"""[\s=+\-@'＝＋－＠] | \#\S+\Z | (?:true|false|wahr|falsch|vrai|faux|verdadero|falso)\s*\Z
    | (?: [^\w] | {_MONTHS} )*+ \d (?: [\W\d] | {_MONTHS} | [ap]m? | [etz] )*+ \Z""",
    re.IGNORECASE | re.VERBOSE,
)
_LOOKS_ENCODED = re.compile(rf'["\[{{]|{_EXACT}|null\s*\Z')
# Numbers that a spreadsheet shows, and therefore saves, in full and as the same type.
PLAIN_NUMBER = re.compile(r"-?(?=[\d.]{1,10}\Z)(?:0|[1-9]\d*)(?:\.(?!0000)\d*[1-9])?")


def write_cell(value: Any, *, typed: bool, guessing: bool) -> str:
    """Returns the text of a cell.

    `guessing` is true for CSV and TSV, where a spreadsheet guesses each cell's type.
    """
    if not isinstance(value, str):
        text = escaped_json(value)
        is_number = text[0] in "-0123456789"
        return _EXACT + text if is_number and not PLAIN_NUMBER.fullmatch(text) else text
    if value.strip() and not _is_fragile(value):
        if not (guessing and _CONVERTED.match(value)) and _reads_as(value, value, typed):
            return value
        if _reads_as(_GUARD + value, value, typed):
            return _GUARD + value
    return _EXACT + escaped_json(value)


def read_cell(cell: str, *, typed: bool) -> Any:
    # An apostrophe is removed only if the text after it needed one. Otherwise a person typed it, as in 'Tis.
    if cell[0] == _GUARD and (_CONVERTED.match(cell, 1) or _LOOKS_ENCODED.match(cell, 1)):
        return cell[1:]
    exact = cell.startswith(_EXACT)
    if not (exact or typed):
        return cell
    try:
        return loads(
            cell.lower() if cell in ("TRUE", "FALSE", "True", "False") else cell.removeprefix(_EXACT)
        )
    except (msgspec.DecodeError, RecursionError) as error:
        if exact or cell.lstrip().startswith(("[", "{")):
            raise InvalidInputError(f"{error}; if the cell is text, start it with an apostrophe") from None
        return cell


def escaped_json(value: Any) -> str:
    text = dumps(value)
    return FRAGILE.sub(lambda found: f"\\u{ord(found[0]):04x}", text) if _is_fragile(text) else text


def split_cell(cell: str) -> list[str]:
    """Splits a cell that is too long for a spreadsheet.

    Later pieces start with "…", so none is read as a formula.
    """
    if len(cell) <= _CELL_UNITS // 2:
        return [cell]
    size = _CELL_UNITS if max(cell) <= "\uffff" else _CELL_UNITS // 2
    return [cell[:size], *(_CONTINUED + cell[start : start + size] for start in range(size, len(cell), size))]


def join_cell(first: str, rest: list[str]) -> str:
    return first + "".join(piece.removeprefix(_CONTINUED) for piece in rest)


def _is_fragile(text: str) -> bool:
    # Two quick tests rule out most text before the slow regular expression runs.
    return ("_" in text or not text.isprintable()) and FRAGILE.search(text) is not None


def _reads_as(cell: str, text: str, typed: bool) -> bool:
    try:
        return bool(read_cell(cell, typed=typed) == text)
    except InvalidInputError:
        return False
