"""Column names such as `inputs.question`, and the notes in brackets, such as `(json)`, that exported sheets add."""

import json
import re
from typing import NamedTuple

from evalog.formats.files.sheets.cells import FRAGILE, escaped_json
from evalog.formats.files.source import ExportedVersion
from evalog.schemas.records import CONTENT_FIELDS

RECORD_ID = "dataset_record_id"
KEY_ORDER = "key_order"

_PLAIN_KEY = re.compile(r'(?![\s"])[^\t\n]+(?<![\s)])')
_QUOTED_KEY = re.compile(r'"(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*"')
_HEADING = re.compile(
    rf"(?P<name>(?:{'|'.join(CONTENT_FIELDS)})(?:\..+)?|source|{KEY_ORDER}) \((?:json|part (?P<part>\d+))\)"
    rf"|{RECORD_ID} \((?P<dataset>.+)@(?P<version>\d+)\)",
    re.IGNORECASE,
)


def column_name(field: str, key: str | None) -> str:
    """Names the column for a key. The key is quoted if a spreadsheet would change it or it looks like a note."""
    if key is None:
        return field
    plain = _PLAIN_KEY.fullmatch(key) and not FRAGILE.search(key)
    return f"{field}.{key if plain else escaped_json(key)}"


def split_name(name: str) -> tuple[str, str] | None:
    """The field and key of a name like `inputs.x`. All that follows the first dot is the key."""
    field, dot, key = name.partition(".")
    if not dot or field not in CONTENT_FIELDS:
        return None
    return field, json.loads(key) if _QUOTED_KEY.fullmatch(key) else key


def normal_name(name: str) -> str:
    """Normalises a name's case and spacing for comparison, so that "Ground Truth" becomes ground_truth."""
    return re.sub(r"[\s_-]+", "_", name.strip().lower())


def key_from_heading(name: str) -> str:
    """Turns a heading that a person typed into a snake_case key. Names like userId keep their spelling."""
    if split_name(name):
        return name
    field, dot, key = name.partition(".")
    if dot and normal_name(field) in CONTENT_FIELDS:
        return f"{normal_name(field)}.{key_from_heading(key.strip())}"
    if not all(word.isupper() or word[1:] == word[1:].lower() for word in re.findall(r"[^\W\d_]+", name)):
        return name
    return "_".join(name.lower().split())


class Heading(NamedTuple):
    """A header cell of an exported sheet."""

    name: str
    typed: bool = False
    part: int = 1
    """If this is above 1, the column continues values that are too long for one cell."""
    origin: ExportedVersion | None = None

    @classmethod
    def parse(cls, text: str) -> "Heading":
        found = _HEADING.fullmatch(text)
        if not found:
            return cls(text)
        if found["dataset"]:
            return cls(RECORD_ID, origin=ExportedVersion(found["dataset"], int(found["version"])))
        return cls(found["name"], typed=not found["part"], part=int(found["part"] or 1))

    def __str__(self) -> str:
        # The exported version goes in the heading of the ids, where sorting or tidying the sheet cannot lose it.
        if self.origin:
            return f"{self.name} ({self.origin.dataset_id}@{self.origin.version})"
        if self.part > 1:
            return f"{self.name} (part {self.part})"
        return f"{self.name} (json)" if self.typed else self.name
