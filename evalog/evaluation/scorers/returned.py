"""Reads what a scorer returned: evalog's own shapes, and those of MLflow, LangSmith and autoevals."""

import re
from collections.abc import Mapping
from numbers import Number
from typing import Any

from evalog.evaluation.scorers.base import Category
from evalog.evaluation.scores import score_value
from evalog.user_code.plain import to_plain

# A name, then a score or a category, then the rationale.
Judgement = tuple[str, float | str, str | None]

LONGEST_CATEGORY = 64
_NAME_KEYS = ("key", "name")
_REASON_KEYS = ("rationale", "reason", "reasoning", "comment", "explanation")
# What else the results of LangSmith and autoevals have.
_OTHER_KEYS = frozenset(
    (
        *("correction", "error", "evaluator_info", "extra", "feedback_config", "metadata"),
        *("source_run_id", "target_run_id"),
    )
)
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)")


def judgements(name: str, returned: Any) -> list[Judgement]:
    """Returns the scores and categories in what the scorer called `name` returned. Raises for anything else."""
    if returned is None:
        return []
    if type(returned) is not Category and (value := score_value(returned)) is not None:
        return [(name, value, None)]
    if isinstance(returned, Mapping):
        return _of_mapping(name, returned)
    # LangSmith's result has a key, a score and a value, and that of autoevals a name and a score.
    if hasattr(returned, "score") and (hasattr(returned, "key") or not hasattr(returned, "value")):
        keys = ("score", "value", *_NAME_KEYS, *_REASON_KEYS, "error", "metadata")
        return _of_result(name, {key: getattr(returned, key, None) for key in keys})
    # This is our Feedback, MLflow's, or a member of an enum.
    if hasattr(returned, "value"):
        return _of_feedback(name, returned)
    if isinstance(returned, str):
        return [(name, _category(name, returned), None)]
    # This is a Decimal or a Fraction.
    if isinstance(returned, Number) and hasattr(returned, "as_integer_ratio"):
        return [(name, float(returned), None)]  # type: ignore[arg-type]
    if isinstance(returned, tuple) and len(returned) == 2 and isinstance(returned[1], str):
        return _explained(judgements(name, returned[0]), returned[1])
    if isinstance(returned, list) and all(map(_can_be_listed, returned)):
        return [each for item in returned for each in judgements(name, item)]
    raise TypeError(f"{name} is {repr(returned)[:80]}; a score is a bool, a number, 'yes' or 'no'")


def _can_be_listed(item: Any) -> bool:
    return isinstance(item, Mapping) or hasattr(item, "rationale") or hasattr(item, "score")


def _category(name: str, text: str) -> str:
    category: str = to_plain(text).strip()
    if not 0 < len(category) <= LONGEST_CATEGORY or not category.isprintable():
        raise ValueError(
            f"{name} is {repr(text)[:80]}; a category is one line of 1 to {LONGEST_CATEGORY} characters"
        )
    # A judge's reply that was never parsed would otherwise give a run with no score and no failure.
    if _NUMBER.fullmatch(category) and type(text) is not Category:
        raise TypeError(f"{name} is the text {category!r}; return a number, or evalog.Category({category!r})")
    return category


def _of_mapping(name: str, returned: Mapping[Any, Any]) -> list[Judgement]:
    if ("score" in returned or "value" in returned) and _is_one_result(returned):
        return _of_result(name, returned)
    if len(returned) == 1 and isinstance(returned.get("results"), list):
        return judgements(name, returned["results"])
    found: list[Judgement] = []
    rationale = None
    for key, item in returned.items():
        if key in _REASON_KEYS and type(item) is str and score_value(item) is None and len(returned) > 1:
            rationale = rationale or item
        else:
            found += judgements(str(key), item)
    return _explained(found, rationale)


def _is_one_result(returned: Mapping[Any, Any]) -> bool:
    """Says whether a dict is one score with what describes it, rather than several scores."""
    has_text = False
    for key, item in returned.items():
        if key in _NAME_KEYS or key in _REASON_KEYS:
            has_text = has_text or isinstance(item, str)
            if not (isinstance(item, str | None) or key == "rationale"):
                return False
        elif key not in ("score", "value") and (key not in _OTHER_KEYS or score_value(item) is not None):
            return False
    return has_text or not ("score" in returned and "value" in returned)


def _of_result(name: str, result: Mapping[str, Any]) -> list[Judgement]:
    if error := result.get("error"):
        raise ValueError(str(error))
    name = next((given for key in _NAME_KEYS if isinstance(given := result.get(key), str)), name)
    # The judges of autoevals keep their rationale in the metadata.
    metadata = metadata if isinstance(metadata := result.get("metadata"), Mapping) else {}
    reasons = (*map(result.get, _REASON_KEYS), metadata.get("rationale"))
    score, value = result.get("score"), result.get("value")
    found = judgements(name, value if score is None else score)
    if isinstance(value, str) and score_value(score) is not None and len(value) <= LONGEST_CATEGORY:
        found.append((name, _category(name, Category(value)), None))
    return _explained(found, next((reason for reason in reasons if reason is not None), None))


def _of_feedback(name: str, feedback: Any) -> list[Judgement]:
    if error := getattr(feedback, "error", None):
        raise ValueError(str(error))
    # MLflow calls an unnamed Feedback "feedback".
    if hasattr(feedback, "rationale") and getattr(feedback, "name", None) not in (None, "feedback"):
        name = feedback.name
    return _explained(judgements(name, feedback.value), getattr(feedback, "rationale", None))


def _explained(found: list[Judgement], rationale: Any) -> list[Judgement]:
    if rationale is None:
        return found
    text = to_plain(str(rationale))
    return [(name, value, own or text) for name, value, own in found]
