"""Finds what a flow's inputs ask for, such as the question or the context, in a row being scored."""

import functools
from collections.abc import Callable
from typing import Any

from evalog.evaluation.binding import Defaults, Field, Missing, Source
from evalog.evaluation.scorers.base import Row
from evalog.formats.traces.tree import retrieved_text
from evalog.schemas.values import dumps
from evalog.user_code.plain import to_plain

_QUESTION_KEYS = ("question", "query", "request", "input", "prompt", "messages")
_ANSWER_KEYS = ("answer", "response", "output", "prediction", "result", "content", "text")
# The keys under which a model's API returns its reply.
_REPLY_KEYS = ("choices", "message", "messages")


class RowFields(Source[Row]):
    """The source of a flow that serves as a scorer. Rows differ, so any input may be found in one."""

    defaults = Defaults.SETTINGS_LAST

    def field_named(self, input_name: str) -> Field[Row]:
        return Field(functools.partial(find_input, input_name))


def find_input(name: str, row: Row) -> Any:
    """Returns the row's value for the input of this name, or a Missing if it has none or has null."""
    value = _FINDERS[name](row) if name in _FINDERS else None
    if value is None:
        value = _by_name(name, row)
    return Missing(f"the record has no {_LACKING.get(name, name)}") if value is None else value


def _by_name(name: str, row: Row) -> Any:
    sections = [row.expectations, row.inputs, row.outputs]
    if _FINDERS.get(name) is _answer:
        # Taking the answer from the ground truth would give a perfect score.
        sections.remove(row.expectations)
    return next(
        (each[name] for each in sections if isinstance(each, dict) and each.get(name) is not None), None
    )


def _text(value: Any, keys: tuple[str, ...], role: str) -> str:
    """Finds the text in a dict with one of `keys`, or in the last message of `role`, or else returns JSON."""
    if isinstance(value, str):
        return value
    if isinstance(value, dict):
        for key in (*keys, "content", "text", *(value if len(value) == 1 else ())):
            if value.get(key) is not None:
                return _text(value[key], keys, role)
    if isinstance(value, list) and value and all(isinstance(item, dict) for item in value):
        if "message" in value[0]:
            return _text(value[0], keys, role)
        if spoken := [item for item in value if item.get("role") == role]:
            return _text(spoken[-1], keys, role)
    return dumps(value)


def _question(row: Row) -> str | None:
    # The trace comes second, because its last user message may be a prompt stuffed with documents.
    if row.inputs:
        return _text(to_plain(row.inputs), _QUESTION_KEYS, "user")
    return row.trace.question if row.trace else None


def _answer(row: Row) -> str | None:
    if row.outputs is not None:
        return _text(to_plain(row.outputs), _ANSWER_KEYS + _REPLY_KEYS, "assistant")
    return "" if row.predicted else row.trace.answer if row.trace else None


def _expected_response(row: Row) -> str | None:
    expected = row.expectations.get("expected_response")
    return None if expected is None else _text(to_plain(expected), _ANSWER_KEYS + _REPLY_KEYS, "assistant")


def _context(row: Row) -> Any:
    retrieved = retrieved_text(row.trace) if row.trace else None
    return retrieved or _by_name("context", row) or retrieved


def _retrieved(row: Row) -> Any:
    if row.trace and row.trace.documents:
        return [each.metadata.get("doc_uri") or each.id for each in row.trace.documents]
    reported = _by_name("retrieved_context", row)
    # A trace with no documents shows that the app retrieved none. Without a trace, that is not known.
    return [] if reported is None and row.trace else reported


_FINDERS: dict[str, Callable[[Row], Any]] = {
    "question": _question,
    "answer": _answer,
    "prediction": _answer,
    "context": _context,
    "retrieved_context": _retrieved,
    **dict.fromkeys(
        ("expected_response", "ground_truth", "groundtruth", "baseline_answer"), _expected_response
    ),
}
# What to say that a record lacks, where that is not the name of the input.
_LACKING = {
    "answer": "outputs",
    "prediction": "outputs",
    "context": "retrieved documents",
    "retrieved_context": "trace",
    **dict.fromkeys(("ground_truth", "groundtruth", "baseline_answer"), "expected_response"),
}
