"""Which of a line's outputs are scores."""

import sys
from collections.abc import Collection, Iterable

from evalog.evaluation.roles import is_answer_or_truth
from evalog.schemas.errors import InvalidInputError
from evalog.schemas.lines import LineResult, ScorerNote
from evalog.schemas.names import check_name
from evalog.user_code.plain import named_parts

RATIONALE_OUTPUTS = ("reasoning", "rationale")
GRADES = {
    **dict.fromkeys(("yes", "true", "pass", "correct"), 1.0),
    **dict.fromkeys(("no", "false", "fail", "incorrect"), 0.0),
}
_LONGEST_GRADE = 16
_NAN = ScorerNote("failed", error="it is NaN or infinite")


def add_scores(line: LineResult, directed: Collection[str], nans: Iterable[str]) -> None:
    """Every number or grade among the outputs is a score, as is every one directly inside an object."""
    for output, value in line.outputs.items():
        for name, part in named_parts(output, value).items():
            if type(part) is str and len(part) <= _LONGEST_GRADE:
                part = GRADES.get(part.strip().lower())
                if part is None or not _holds_grades(output, name, directed):
                    continue
            if isinstance(part, int | float) and abs(part) <= sys.float_info.max:
                try:
                    line.scores[check_name(name, "the name of a score")] = float(part)
                except InvalidInputError as error:
                    line.notes[output] = ScorerNote("skipped", error=str(error))
    for output in RATIONALE_OUTPUTS:
        if isinstance(rationale := line.outputs.get(output), str) and rationale:
            line.notes |= {score: ScorerNote(rationale=rationale) for score in line.scores}
    for name in nans:
        line.notes[name] = _NAN


def nan_outputs(line: LineResult) -> list[str]:
    return [name for name, note in line.notes.items() if note == _NAN]


def _holds_grades(output: str, name: str, directed: Collection[str]) -> bool:
    """An app's answer of "no" is not a bad grade, and a flow that states directions has named its scores."""
    return output in directed if directed else not (is_answer_or_truth(name) or name in RATIONALE_OUTPUTS)
