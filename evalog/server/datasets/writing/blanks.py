"""Refusing what a person left blank in the web app. A program may store such records, as to test an empty input."""

from collections.abc import Sequence
from typing import Any

from evalog.schemas.api.datasets import Edit
from evalog.schemas.errors import InvalidInputError
from evalog.schemas.records import in_record

# These say what a message or a part of one is, and are no content by themselves.
_LABELS = ("role", "type")


def _is_blank(value: Any) -> bool:
    match value:
        case dict():
            return all(_is_blank(inner) for key, inner in value.items() if key not in _LABELS)
        case list():
            return all(map(_is_blank, value))
        case str():
            return not value.strip()
    return value is None


def _problem(edit: Edit) -> InvalidInputError | None:
    if edit.inputs is not None:
        if any(key.lower() == "question" and _is_blank(value) for key, value in edit.inputs.items()):
            return InvalidInputError("the question is blank", field="inputs")
        if all(map(_is_blank, edit.inputs.values())):
            return InvalidInputError("the inputs are blank", field="inputs")
    if any(not key.strip() for key in edit.tags or ()):
        return InvalidInputError("a tag has no key", field="tags")
    return None


def refuse_blanks(edits: Sequence[Edit], first_index: int) -> None:
    for index, edit in enumerate(edits, first_index):
        if problem := _problem(edit):
            raise in_record(index, problem)
