"""The tools that the gallery's flows share: reading a judge's verdict, and averaging scores.

Flows name these tools in their YAML, as in `evalog.flows.judging.read_rating`. Stored runs, scoring rules and
users' clones of the gallery have pinned that YAML, so this module's name, its tools' names and their
parameters must keep working for ever. Add tools and optional parameters, but never move or rename one.
"""

import json
import re
from typing import Any

from evalog.flows.tools import log_metric, tool
from evalog.schemas.errors import InvalidInputError

_LABELS = ("score", "rating", "verdict", "result")
_LABEL = re.compile(rf"\b(final\s+)?({'|'.join(_LABELS)})[*_\"']*\s*[:=][\s*_\"'\[]*", re.IGNORECASE)
_NUMBER = r"\d+(?:\.\d+)?"
_RATING = re.compile(rf"({_NUMBER})(?:[ *_(\[]*(?:/|(?:out )?of) *({_NUMBER}))?", re.IGNORECASE)
# A verdict must end its line, because words after it may change its meaning, as in
# "1 (worst) to 5" and "No violations".
_LINE_END = re.compile(r"(?:[ \t\r.,;!*_`\"')\]}]|</\w+>)*$", re.MULTILINE)
_YES_NO = re.compile(r"(yes|true|pass)|no|false|fail", re.IGNORECASE)


def _read(reply: str, pattern: re.Pattern[str], wanted: str) -> tuple[re.Match[str], str]:
    """Returns the verdict and the reasoning around it. The verdict must be labelled or be the whole reply."""
    text, reasoning = reply.strip(), None
    if (fields := _as_json(text)) and (label := next((each for each in _LABELS if each in fields), None)):
        text = f"{label}: {fields[label]}"
        reasoning = str(fields.get("reasoning") or fields.get("rationale") or fields.get("reason") or "")
    if match := pattern.fullmatch(text.strip("*_.[] ")):
        return match, ""
    for words in (("score", "rating"), ("verdict",), ("result",)):
        labels = [each for each in _LABEL.finditer(text) if each[2].lower() in words]
        verdicts = [pattern.match(text, each.end()) for each in labels]
        if not any(verdicts):
            continue
        last, match = labels[-1], verdicts[-1]
        # Verdicts that disagree make the reply unreadable, unless the judge calls the last one final.
        agreed = last[1] or len({each[1] and each[1].lower() for each in verdicts if each}) == 1
        if match and agreed and (end := _LINE_END.match(text, match.end())):
            around = text[: last.start()].rstrip("*_# ") + text[end.end() :]
            return match, around.strip() if reasoning is None else reasoning
        break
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
    """Reads a score from `lowest` to `highest`, and the reasoning for it, from a judge's reply."""
    wanted = f"a score from {lowest} to {highest}"
    match, reasoning = _read(reply, _RATING, wanted)
    score = float(match[1])
    if not lowest <= score <= highest or float(match[2] or highest) != highest:
        raise _unreadable(reply, wanted)
    return {"score": int(score) if score.is_integer() else score, "reasoning": reasoning}


@tool
def read_yes_no(reply: str) -> dict[str, Any]:
    """Reads a verdict of yes or no as a score of 1 or 0, with the reasoning for it."""
    match, reasoning = _read(reply, _YES_NO, "a verdict of yes or no")
    return {"score": int(bool(match[1])), "reasoning": reasoning}


@tool
def log_mean(name: str, scores: list[float], pass_above: float | None = None) -> None:
    """Logs the mean of the scores and, given `pass_above`, the percentage of them that are above it."""
    if scores:
        log_metric(name, sum(scores) / len(scores))
        if pass_above is not None:
            log_metric(
                f"{name}_pass_rate(%)", 100 * sum(score > pass_above for score in scores) / len(scores)
            )
