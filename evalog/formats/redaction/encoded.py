"""Keeps detectors out of base64 data, where a key's prefix or a name turns up by chance."""

import re
from bisect import bisect_right
from collections.abc import Callable

import re2

from evalog.formats.redaction.findings import Finding

_SHORTEST = 60
# A run of this length is data whatever it looks like.
_LONG = 1000
LONG_DATA = re.compile(rf"(?<![\w+/-])[\w+/-]{{{_LONG},}}+|(?<=;base64,)[\w+/-]++", re.A)
_RUN = re.compile(rf"(?<![\w+/-])[\w+/-]{{{_SHORTEST},}}+(?!@|%40)", re.A)
_HINT = re2.Set.SearchSet()
_HINT.Add(rf"[\w+/-]{{{_SHORTEST}}}")
_HINT.Compile()


def _is_data(run: str) -> bool:
    """A path or an identifier has the same characters, but more separators than random bytes give."""
    if len(run) >= _LONG:
        return True
    standard, url_safe = run.count("/") + run.count("+"), run.count("-") + run.count("_")
    capitals = sum(map(str.isupper, run))
    return not (standard and url_safe) and (standard + url_safe) * 8 < len(run) < capitals * 6


def find_outside_data(text: str, find: Callable[[str], list[Finding]]) -> list[Finding]:
    """Searches the text with each run of data cut short, which also saves the time of searching an image.

    A finding counts if it takes none of a run, or all of it, as a private key or a token does.
    """
    if len(text) < _SHORTEST or (len(text) < 100 * _LONG and not _HINT.Match(text.encode(errors="replace"))):
        return find(text)
    # Where each run ends in the shortened text, and how much has been cut up to there.
    pieces, ends, cuts, done = [], [0], [0], 0
    for run in _RUN.finditer(text):
        if _is_data(run[0]):
            pieces.append(text[done : run.start() + _SHORTEST])
            ends.append(run.start() + _SHORTEST - cuts[-1])
            cuts.append(run.end() - ends[-1])
            done = run.end()

    def in_text(position: int) -> int | None:
        passed = bisect_right(ends, position)
        is_inside = passed < len(ends) and position > ends[passed] - _SHORTEST
        return None if is_inside else position + cuts[passed - 1]

    found = find("".join(pieces) + text[done:])
    placed = ((in_text(start), in_text(end), placeholder) for start, end, placeholder in found)
    return [(start, end, name) for start, end, name in placed if start is not None and end is not None]
