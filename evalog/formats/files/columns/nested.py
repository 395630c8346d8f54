"""Cells that hold objects, in which ground truth may sit beside the inputs."""

import re
from collections.abc import Iterator
from typing import Any

from evalog.formats.files.columns.lists import read_structure
from evalog.formats.files.columns.meanings import Meaning, meaning_of, plain_name
from evalog.formats.files.columns.targets import Part, Target

# Inside an object, fewer names are sure signs than among columns: the `label` of a choice is only its letter.
_INNER_TRUTH = re.compile(
    r"(?:is_)?correct|correct_.*|answers?|answer_key|solution|gold.*|ground_?truths?|expected.*"
)
_DEEPEST = 4
_FIELDS = {
    Meaning.TRUTH: "expectations",
    Meaning.REPLY: "expectations",
    Meaning.RECORDED: "outputs",
    Meaning.ASIDE: "tags",
}


def variables_target(key: str) -> Target:
    """For an object of template variables. Graders read them too, so some may be ground truth."""

    def divide(cell: Any) -> Iterator[Part]:
        whole = _parsed(cell)
        for name, value in whole.items() if isinstance(whole, dict) else [(key, cell)]:
            yield _FIELDS.get(meaning_of(name), "inputs"), name, value

    return Target("inputs", None, divide, rest="expectations")


def holds_truth(value: Any) -> bool:
    return bool(_without_truth(value) != value)


def stripped_target(key: str) -> Target:
    """For an input such as choices that mark the right one. The expectations keep the value with its marks."""

    def divide(cell: Any) -> Iterator[Part]:
        value = _parsed(cell)
        yield "inputs", key, (stripped := _without_truth(value))
        if stripped != value:
            yield "expectations", key, value

    return Target("inputs", key, divide, rest=f"expectations.{key}")


def _parsed(cell: Any) -> Any:
    return read_structure(cell) if isinstance(cell, str) else cell


def _without_truth(value: Any, depth: int = _DEEPEST) -> Any:
    if depth and isinstance(value, list):
        return [_without_truth(item, depth - 1) for item in value]
    if depth and isinstance(value, dict):
        return {
            key: _without_truth(item, depth - 1)
            for key, item in value.items()
            if not _INNER_TRUTH.fullmatch(plain_name(key))
        }
    return value
