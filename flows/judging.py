"""The tools that the gallery's flows share: reading a judge's verdict, and summing scores up."""

import json
import re
from typing import Any

from evalog.flows.tools import log_metric, tool
from evalog.schemas.errors import InvalidInputError

_LABELS = ("score", "rating", "verdict", "result")
_LABEL = re.compile(rf"\b(?:final\s+)?({'|'.join(_LABELS)})[*_\"']*\s*[:=][\s*_\"'\[]*", re.IGNORECASE)
_NUMBER = r"\d+(?:\.\d+)?"
_RATING = re.compile(rf"({_NUMBER})(?:\s*(?:/|out of)\s*({_NUMBER}))?", re.IGNORECASE)
# What follows the first of two options, as in "3-4", "3 or 4" and "yes/no", or a part of a longer token.
_UNDECIDED = re.compile(r"\s*(?:[-–/,]|to\b|or\b)\s*(?:\d|yes\b|no\b)|\w|%", re.IGNORECASE)
_YES_NO = re.compile(r"(yes|true|pass)|no|false|fail", re.IGNORECASE)


def _read(reply: str, pattern: re.Pattern[str], wanted: str) -> tuple[re.Match[str], str]:
    """Finds the verdict, which must be labelled or be the whole reply, and the reasoning around it."""
    text, reasoning = reply.strip(), None
    if (fields := _as_json(text)) and (label := next((each for each in _LABELS if each in fields), None)):
        text = f"{label}: {fields[label]}"
        reasoning = str(fields.get("reasoning") or fields.get("rationale") or fields.get("reason") or "")
    if labels := list(_LABEL.finditer(text)):
        # Only the last counts: an earlier one may be a quotation, or a thought that the judge dropped.
        match = pattern.match(text, labels[-1].end())
        if match and not _UNDECIDED.match(text, match.end()):
            around = f"{text[: labels[-1].start()].rstrip('*_# ')}{text[match.end() :].lstrip('*_].')}"
            return match, around.strip() if reasoning is None else reasoning
    elif match := pattern.fullmatch(text.strip("*_.[] ")):
        return match, ""
    raise _unreadable(reply, wanted)


def _as_json(text: str) -> dict[str, Any] | None:
    try:
        fields = json.loads(text.strip("`").removeprefix("json"))
    except ValueError:
        return None
    return {key.lower(): value for key, value in fields.items()} if isinstance(fields, dict) else None


def _unreadable(reply: str, wanted: str) -> InvalidInputError:
    return InvalidInputError(f"the judge's reply does not give {wanted}: {reply[-300:]!r}")


@tool
def read_rating(reply: str, lowest: int = 1, highest: int = 5) -> dict[str, Any]:
    wanted = f"a score from {lowest} to {highest}"
    match, reasoning = _read(reply, _RATING, wanted)
    score = float(match[1])
    if not lowest <= score <= highest or float(match[2] or highest) != highest:
        raise _unreadable(reply, wanted)
    return {"score": int(score) if score.is_integer() else score, "reasoning": reasoning}


@tool
def read_yes_no(reply: str) -> dict[str, Any]:
    match, reasoning = _read(reply, _YES_NO, "a verdict of yes or no")
    return {"score": int(bool(match[1])), "reasoning": reasoning}


@tool
def log_mean(name: str, scores: list[float], pass_above: float | None = None) -> None:
    if scores:
        log_metric(name, sum(scores) / len(scores))
        if pass_above is not None:
            log_metric(
                f"{name}_pass_rate(%)", 100 * sum(score > pass_above for score in scores) / len(scores)
            )
