"""Places in a record, and the user's choice of a place for a column."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from evalog.formats.files.columns.names import RECORD_ID, split_name
from evalog.schemas.errors import InvalidInputError
from evalog.schemas.records import CONTENT_FIELDS, RESERVED_EXPECTATIONS

IGNORED = "ignored"
_WHOLE = (*CONTENT_FIELDS, "source", RECORD_ID, IGNORED)
_PAIR = re.compile(
    rf"(.+?)=((?:{'|'.join(CONTENT_FIELDS)})\..+|{'|'.join((*_WHOLE, *RESERVED_EXPECTATIONS))})", re.DOTALL
)
_TARGETS = (
    "inputs.KEY, expectations.KEY, tags.KEY, outputs, outputs.KEY, expected_response, dataset_record_id "
    "or ignored"
)

# A field, a key of it or None for the whole field, and the value to put there.
Part = tuple[str, str | None, Any]


class Target(NamedTuple):
    """Where a column goes."""

    field: str
    key: str | None = None
    """None when the column holds the whole field."""
    divide: Callable[[Any], Iterable[Part]] | None = None
    """Set if the parts of one cell go to several places, as the turns of a conversation do."""
    rest: str | None = None
    """Where `divide` puts what does not go to the field and key."""

    @property
    def path(self) -> str:
        return self.field if self.key is None else f"{self.field}.{self.key}"

    def __str__(self) -> str:
        return f"{self.path} + {self.rest}" if self.rest else self.path


EXPECTED_RESPONSE = Target("expectations", "expected_response")


def parse_target(text: str) -> Target:
    if text in _WHOLE:
        return Target(text)
    if text in RESERVED_EXPECTATIONS:
        return Target("expectations", text)
    if isinstance(text, str) and (place := split_name(text)) and place[1].strip():
        return Target(*place)
    raise InvalidInputError(f"{text!r} is not a place in a record; use {_TARGETS}")


def parse_pairs(pairs: Iterable[str]) -> dict[str, str]:
    """Reads texts like `Answer=expected_response`. A column's name may itself hold "="."""
    mapping: dict[str, str] = {}
    for pair in pairs:
        if not (found := _PAIR.fullmatch(pair)):
            raise InvalidInputError(f"{pair!r} is not COLUMN=PLACE, where the place is {_TARGETS}")
        if mapping.setdefault(found[1], found[2]) != found[2]:
            raise InvalidInputError(
                f"column {found[1]!r} is named for {mapping[found[1]]} and for {found[2]}"
            )
    return mapping


@dataclass(frozen=True)
class ColumnChoice:
    """What the user said of the columns. The others are placed by their names.

    The lists name the columns of a field, so that `inputs` and `expectations` also keep all others out of that
    field. `mapping` gives single columns a place, such as "expectations.answer", and affects no other column.
    """

    inputs: Sequence[str] = ()
    expectations: Sequence[str] = ()
    tags: Sequence[str] = ()
    ignored: Sequence[str] = ()
    outputs: Sequence[str] = ()
    mapping: Mapping[str, str] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return any((self.inputs, self.expectations, self.tags, self.ignored, self.outputs, self.mapping))
