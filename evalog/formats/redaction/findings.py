"""What a detector is, what it finds, and the pieces of patterns that several detectors share.

The detectors' patterns need look-around, so they use `re`. Their repeats are bounded or possessive, which keeps the
time linear.
"""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

NAME, ADDRESS, EMAIL, PHONE, IP_ADDRESS = "[NAME]", "[ADDRESS]", "[EMAIL]", "[PHONE]", "[IP_ADDRESS]"
CARD, BANK_ACCOUNT, NATIONAL_ID = "[CARD]", "[BANK_ACCOUNT]", "[NATIONAL_ID]"
API_KEY, STACK_TRACE, REDACTED = "[API_KEY]", "[STACK_TRACE]", "[REDACTED]"
PLACEHOLDER = re.compile(
    r"\[(?:NAME|ADDRESS|EMAIL|PHONE|IP_ADDRESS|CARD|BANK_ACCOUNT|NATIONAL_ID|API_KEY|STACK_TRACE|REDACTED)\](?:#\d+)?"
)

# The start and end of some sensitive text, and the placeholder that replaces it.
Finding = tuple[int, int, str]
Ranges = Iterator[tuple[int, int]]


class Detector(NamedTuple):
    placeholder: str
    # An RE2 pattern that matches wherever `find` could find something.
    hint: str
    find: Callable[[str], Ranges]


# These two keep a number from matching inside a word, an id or a decimal fraction.
START = r"(?<![A-Za-z0-9_])(?<!\d\.)"
END = r"(?![A-Za-z0-9_]|\.\d)"
GAP = "[ \u00a0\u202f\u2010-\u2013.-]"
# In a chat, a value may be the answer to a question.
ANSWER = r"\?\s{1,3}(?:\w{1,10}: )?"
# What comes between a label and its value in prose, a form, Markdown or XML.
AFTER_LABEL = rf"(?:{ANSWER}| ?\.{{3,20}} |>| \| |(?:[\s\"':=#.]|\*\*){{0,6}})"
SIX_DIGITS = r"\d(?:\W{0,3}\d){5}"
# `re` has no classes for these. They cover the Latin, Greek and Cyrillic scripts.
_LETTERS = [each for each in map(chr, (*range(0x530), *range(0x1E00, 0x1F00))) if each.isalpha()]
UPPER = f"[{''.join(filter(str.isupper, _LETTERS))}]"
LETTER = "[A-Za-z\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u02af\u0370-\u052f\u1e00-\u1eff]"

DATE_OR_PRICE = re.compile(
    r"(?:\d\d )?(?:(?:19|20)\d\d([-./])\d\d?\1\d\d?|\d\d?([-./])\d\d?\2(?:19|20)\d\d)(?!\d)"
    r"|\d\d([-./])\d\d\3\d\d |\d\d (?:19|20)\d\d \d\d\b|[\d ]+\.\d\d?$"
)
_NAMED_AS_REFERENCE = re.compile(
    r"(?:order|\bord|invoice|\binv|tracking|ticket|\bref|reference|\bsku|serial|isbn|imei|version|\bpart|\bcase"
    r"|span|trace|timestamp|transaction|booking|confirmation|\bbuild)"
    rf"(?:[ _.-]?(?:number|num|no|id))?(?: is)?(?:-|{AFTER_LABEL})$",
    re.I,
)


def is_reference(text: str, start: int) -> bool:
    """Whether the text before `start` introduces a reference, such as an order or invoice number."""
    return precedes(_NAMED_AS_REFERENCE, text, start, 30)


def precedes(pattern: re.Pattern[str], text: str, start: int, within: int) -> bool:
    """Whether the pattern is in the `within` characters before `start`. Its `$` matches at `start`."""
    return bool(pattern.search(text, max(0, start - within), start))


def every_match(pattern: re.Pattern[str], group: int = 0) -> Callable[[str], Ranges]:
    return lambda text: (match.span(group) for match in pattern.finditer(text))


def first_groups(candidate: str, fewest: int, most: int) -> list[str]:
    """Returns the prefixes that end with a whole group and have `fewest` to `most` letters and digits.

    A match may run on into the text after a number, so each of these is a candidate for the number itself.
    """
    cuts, count = [], 0
    for group in re.finditer(r"[A-Za-z0-9]+", candidate):
        count += len(group[0])
        if fewest <= count <= most:
            cuts.append(candidate[: group.end()])
    return cuts
