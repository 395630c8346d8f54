"""Turns a flow's outputs, and what a scorer returns, into the scores of a line."""

import math
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from evalog.evaluation.roles import is_answer_or_truth
from evalog.schemas.errors import InvalidInputError
from evalog.schemas.lines import LineResult, ScorerNote
from evalog.schemas.names import check_name
from evalog.user_code.plain import as_number, named_parts

# A score's name, value and rationale. The value may still be NaN or infinite; a line never keeps those.
# This is a plain tuple because one is made for every score of every line.
Score = tuple[str, float, str | None]

RATIONALE_OUTPUTS = ("reasoning", "rationale")
_GRADES = {
    **dict.fromkeys(("yes", "true", "pass", "correct"), 1.0),
    **dict.fromkeys(("no", "false", "fail", "incorrect"), 0.0),
}
_LONGEST_GRADE = max(map(len, _GRADES))
_NAN = ScorerNote("failed", error="it is NaN or infinite")


def score_value(value: Any) -> float | None:
    """Reads a bool, a number or a grade such as "yes". Returns None for anything else."""
    if type(value) is float:
        return value
    if isinstance(value, str):
        return _GRADES.get(word.lower()) if len(word := value.strip()) <= _LONGEST_GRADE else None
    number = as_number(value)
    try:
        return None if number is None else float(number)
    except OverflowError:
        return math.inf


def _add_finite(line: LineResult, scores: Iterable[Score]) -> list[str]:
    """Adds the finite scores to the line, with their rationales, and returns the names of the others."""
    nans = []
    for name, value, rationale in scores:
        if math.isfinite(value):
            line.scores[name] = value
            if rationale is not None:
                line.notes.setdefault(name, ScorerNote(rationale=rationale))
        else:
            nans.append(name)
    return nans


def add_scorer_scores(line: LineResult, scores: Sequence[Score], giver: str = "scorer") -> ScorerNote | None:
    """Adds what one scorer or scoring rule gave to the line. Returns a note if it skipped or failed the line.

    Giving no score is a skip. Giving NaN or infinity is a failure, but the other scores still count.
    `giver` is what the note calls the source of the scores.
    """
    if not scores:
        return ScorerNote("skipped", error=f"the {giver} gave no score")
    if nans := _add_finite(line, scores):
        error = f"{nans[0]} is NaN or infinite, which is not a score; return None to skip a row"
        return ScorerNote("failed", error=error)
    return None


def add_output_scores(line: LineResult, directed: Collection[str], nans: Iterable[str]) -> None:
    """Adds every number or grade among a flow's outputs, or directly inside an object output, as a score.

    `directed` names the outputs that state a direction. `nans` names the values that were NaN or infinite,
    which the outputs hold as None. Each of those gets a note in place of a score.
    """
    found = [(name, name, math.nan) for name in nans]
    rationale = None
    for output, value in line.outputs.items():
        if output in RATIONALE_OUTPUTS and isinstance(value, str) and value:
            rationale = value if rationale is None or output == "rationale" else rationale
        for name, part in named_parts(output, value).items():
            number = score_value(part)
            if number is not None and (type(part) is not str or _holds_grades(output, name, directed)):
                found.append((output, name, number))
    scores = []
    for output, name, number in found:
        try:
            scores.append((check_name(name, "the name of a score"), number, rationale))
        except InvalidInputError as error:
            line.notes[output] = ScorerNote("skipped", error=str(error))
    for name in _add_finite(line, scores):
        line.notes[name] = _NAN


def _holds_grades(output: str, name: str, directed: Collection[str]) -> bool:
    """Says whether text in this output can be a grade. An app's answer of "no" is not a bad grade.

    A flow that states directions has said which outputs are its scores, so only those can hold grades.
    """
    return output in directed if directed else not (is_answer_or_truth(name) or name in RATIONALE_OUTPUTS)


def nan_outputs(line: LineResult) -> list[str]:
    """Returns the names of the scores that a flow's line lost because they were NaN or infinite."""
    return [name for name, note in line.notes.items() if note == _NAN]


def directed_output(score_name: str, directed: Collection[str]) -> str | None:
    """Returns the output, among those that state a direction, that is this score or holds it."""
    if score_name in directed:
        return score_name
    return next((output for output in directed if score_name.startswith(f"{output}.")), None)


def flow_scores(line: LineResult, directed: Collection[str]) -> list[Score]:
    """Returns the scores that a flow's line gives when the flow serves as a scorer or as a scoring rule.

    If any outputs state a direction, only those count, since the others may be things like token counts.
    """
    scores: list[Score] = [
        (name, value, line.notes[name].rationale if name in line.notes else None)
        for name, value in line.scores.items()
    ]
    if line.notes:
        scores += [(name, math.nan, None) for name in nan_outputs(line)]
    return [score for score in scores if directed_output(score[0], directed)] if directed else scores
