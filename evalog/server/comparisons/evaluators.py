"""Choosing, for runs that were evaluated afterwards, the evaluations by which to compare them."""

from collections.abc import Sequence
from typing import NamedTuple

from evalog.projections.runs.states import RunState
from evalog.schemas.api.run_facts import scorer_differences
from evalog.schemas.api.runs import RunInfo
from evalog.schemas.errors import InvalidInputError


class Evaluated(NamedTuple):
    label: str
    # Newest first.
    evaluations: Sequence[RunState]


class Choice(NamedTuple):
    """An evaluation of each run by one version of an evaluator, or else why there is no such set."""

    evaluations: Sequence[RunState] = ()
    problem: str | None = None


def choose_evaluations(runs: Sequence[Evaluated]) -> dict[str, Choice]:
    """Returns a choice for each evaluator that has scored a line of any of the runs, by its name."""
    names = {
        _evaluator_of(each.info) for run in runs for each in run.evaluations if each.info.counts.completed
    }
    return {name: _choose(name, runs) for name in sorted(names)}


def evaluations_by(evaluator: str, choices: dict[str, Choice]) -> Sequence[RunState]:
    if evaluator not in choices:
        known = ", ".join(choices) or "none"
        raise InvalidInputError(
            f"{evaluator!r} has evaluated none of these runs; their evaluators are: {known}"
        )
    if problem := choices[evaluator].problem:
        raise InvalidInputError(problem)
    return choices[evaluator].evaluations


def _evaluator_of(evaluation: RunInfo) -> str:
    return (
        evaluation.flow.name if evaluation.flow else ", ".join(sorted(evaluation.scorers)) or evaluation.name
    )


def _is_unfinished(evaluation: RunState) -> bool:
    return evaluation.info.status != "completed"


def _choose(name: str, runs: Sequence[Evaluated]) -> Choice:
    """Completed evaluations come before the others, and then newer ones before older."""
    options = []
    for run in runs:
        own = [
            each
            for each in run.evaluations
            if _evaluator_of(each.info) == name and each.info.counts.completed
        ]
        if not own:
            return Choice(problem=f"{name} has not evaluated {run.label}")
        options.append(sorted(own, key=_is_unfinished))
    sets = []
    for first in options[0]:
        alike = [
            next((each for each in own if not scorer_differences(first.info, each.info)), None)
            for own in options[1:]
        ]
        if None not in alike:
            sets.append([first, *filter(None, alike)])
    if sets:
        return Choice(min(sets, key=lambda each: sum(map(_is_unfinished, each))))
    difference = next(
        text for own in options[1:] for text in scorer_differences(options[0][0].info, own[0].info)
    )
    return Choice(
        problem=f"no one version of {name} has evaluated all the runs: {difference}; evaluate them again"
    )
