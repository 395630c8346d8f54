"""Searching values that are JSON text, whose sender may have written any character as an escape."""

import re

# The patterns grow to some forty times the text's length, and ClickHouse limits their size.
_LONGEST_TEXT = 1000
# Encoders write these as they are.
_NEVER_ESCAPED = re.compile(r"[A-Za-z0-9 !#$%()*,.:;?@\[\]^_{|}~-]*")
_SHORT_ESCAPES = {'"': '"', "/": "/", "\n": "n", "\r": "r", "\t": "t", "\b": "b", "\f": "f"}
_ANY_CHARACTER = r"(?:\\+u(?i:d[89ab])..\\+u....|\\+u....|\\+.|.)"


def escaped_pattern(operator: str, text: str) -> str | None:
    """A regular expression for CONTAINS, LIKE or ILIKE that also matches escapes, at any level of nesting.

    Returns None if the plain test finds the same.
    """
    if len(text) > _LONGEST_TEXT or _NEVER_ESCAPED.fullmatch(text):
        return None
    if operator == "CONTAINS":
        return "(?is)" + "".join(_character(each, any_case=True) for each in text)
    any_case, wildcards = operator == "ILIKE", {"%": ".*", "_": _ANY_CHARACTER}
    parts = [
        wildcards.get(token) or _character(token[-1], any_case=any_case)
        for token in re.findall(r"\\[%_\\]|.", text, re.DOTALL)
    ]
    return f"(?{'i' if any_case else ''}s)^{''.join(parts)}$"


def _character(character: str, *, any_case: bool) -> str:
    forms = [rf"\x{{{ord(character):x}}}"]
    if _NEVER_ESCAPED.fullmatch(character):
        return forms[0]
    if character == "\\":
        return r"\\+"
    if character in _SHORT_ESCAPES:
        forms.append(r"\\+" + _SHORT_ESCAPES[character])
    for each in sorted({character, character.lower(), character.upper()} if any_case else {character}):
        units = each.encode("utf-16-be", "surrogatepass").hex(" ", 2).split()
        forms.append("".join(rf"\\+u(?i:{unit})" for unit in units))
    return f"(?:{'|'.join(forms)})"
