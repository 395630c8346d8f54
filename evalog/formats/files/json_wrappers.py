"""A JSON file that is one object: it is one row, or it holds the rows under a key, by column or by id."""

import re
from collections.abc import Iterator
from typing import Any

from evalog.formats.files.columns.conversations import is_conversation
from evalog.formats.files.columns.meanings import Meaning, meaning_of, plain_name
from evalog.schemas.errors import InvalidInputError
from evalog.schemas.values import JsonObject

_USUAL_KEY = re.compile(
    "data|dataset|rows|records|items|examples|samples|instances|(?:test_|eval_)?cases|tests|goldens|entries|results"
    "|questions|queries|qa_pairs|evals|tasks"
)
_ASKED = (Meaning.QUESTION, Meaning.TEXT, Meaning.CONVERSATION)
_ANSWERED = (Meaning.TRUTH, Meaning.REPLY, Meaning.RECORDED)


def key_of_rows(outline: JsonObject, *, any_key: bool = True) -> str | None:
    """The key whose list holds the rows, if any does. In `outline`, each list is cut to its first items.

    Without `any_key`, only the usual names count, such as `data` and `examples`.
    """
    if "inputs" in outline:
        return None
    lists = [key for key, value in outline.items() if _could_be_rows(key, value)]
    found = [key for key in lists if _is_usual(key)]
    # Long names, such as BIG-bench's `append_choices_to_input`, are settings.
    others = {meaning_of(key) for key in outline if key not in lists and plain_name(key).count("_") < 2}
    if not others.isdisjoint(_ASKED):
        # A question with its answer is a row, whatever else it has. With none, it may be a prompt for all rows.
        found = [key for key in found if others.isdisjoint(_ANSWERED) and any(map(_asks, outline[key]))]
    elif any_key and not found:
        # A row's own list, such as its choices, does not hold rows.
        found = [key for key in lists if meaning_of(key) not in (Meaning.MATERIAL, Meaning.TRUTH)]
    if len(found) > 1:
        names = ", ".join(map(repr, found[:10]))
        raise InvalidInputError(
            f"several keys hold rows ({names}); save the rows to import as a file of their own"
        )
    return found[0] if found else None


def _asks(row: Any) -> bool:
    return isinstance(row, dict) and any(key == "vars" or meaning_of(key) in _ASKED for key in row)


def _is_usual(key: str) -> bool:
    return bool(_USUAL_KEY.fullmatch(plain_name(key)))


def _could_be_rows(key: str, value: Any) -> bool:
    if value == []:
        return _is_usual(key)
    return isinstance(value, list) and isinstance(value[0], dict) and not is_conversation(value)


def rows_inside(whole: JsonObject) -> list[JsonObject] | None:
    """The rows of an object that holds them in any way but as a list under a key. None if it is itself a row."""
    if not whole or (isinstance(whole.get("inputs"), dict) and not _is_by_index(whole)):
        return None
    values = list(whole.values())
    # pandas writes these two, as `orient="split"` and by default.
    if isinstance(whole.get("columns"), list) and _all_lists(whole.get("data"), len(whole["columns"])):
        return [dict(zip(map(str, whole["columns"]), row, strict=True)) for row in whole["data"]]
    if _is_by_index(whole):
        return [{key: column[index] for key, column in whole.items()} for index in values[0]]
    if isinstance(values[0], list) and _all_lists(values, len(values[0])):
        if any(map(is_conversation, values)) or "turns" in whole:
            return None
        return [dict(zip(whole, row, strict=True)) for row in zip(*values, strict=True)]
    for key, value in whole.items():
        if _is_usual(key) and isinstance(value, dict) and (inner := key_of_rows(value)):
            return list(value[inner])
    has_names = any(meaning_of(key) in (*_ASKED, *_ANSWERED) for key in whole if key.isalpha())
    if len(values) > 1 and all(map(_asks, values)) and not has_names:
        return [{"id": key, **row} for key, row in whole.items()]
    return None


def _all_lists(values: Any, length: int) -> bool:
    return isinstance(values, list) and all(isinstance(each, list) and len(each) == length for each in values)


def _is_by_index(whole: JsonObject) -> bool:
    first = next(iter(whole.values()))
    if not (isinstance(first, dict) and first and all(map(str.isdecimal, first))):
        return False
    return all(isinstance(column, dict) and column.keys() == first.keys() for column in whole.values())


def is_squad_article(row: JsonObject) -> bool:
    paragraphs = row.get("paragraphs")
    return (
        isinstance(paragraphs, list)
        and bool(paragraphs)
        and all(isinstance(each, dict) and isinstance(each.get("qas"), list) for each in paragraphs)
        and all(isinstance(question, dict) for each in paragraphs for question in each["qas"])
    )


def squad_questions(article: JsonObject) -> Iterator[JsonObject]:
    """SQuAD nests questions in paragraphs, and those in articles. Each question is a row."""
    for paragraph in article["paragraphs"]:
        shared = {
            key: value for key, value in (article | paragraph).items() if key not in ("paragraphs", "qas")
        }
        for question in paragraph["qas"]:
            yield shared | question
