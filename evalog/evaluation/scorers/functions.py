"""Scorers: functions that judge one row, and how their return values become scores."""

import functools
import inspect
import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NoReturn, overload

from evalog.evaluation.scorers.base import Feedback, Row, Scorer
from evalog.evaluation.scores import GRADES
from evalog.flows.tools import SkipRow
from evalog.schemas.errors import InvalidInputError
from evalog.schemas.lines import Direction
from evalog.user_code.awaiting import resolve
from evalog.user_code.plain import as_number, to_plain

_ARGUMENTS = ("inputs", "outputs", "expectations", "trace")


class _MissingExpectation(SkipRow, KeyError):
    __str__ = Exception.__str__


class _Expectations(dict[str, Any]):
    """Tells ground truth that a record lacks from any other KeyError in a scorer."""

    def __missing__(self, name: str) -> NoReturn:
        raise _MissingExpectation(f"the record has no expectation {name!r}")


class FunctionScorer(Scorer):
    """What `@scorer` makes. Calling it calls the function."""

    def __init__(
        self,
        function: Callable[..., Any],
        name: str | None = None,
        direction: Direction = "higher",
        needs: Iterable[str] = (),
    ) -> None:
        if not callable(function):
            raise InvalidInputError(f"a scorer must be a function, not a {type(function).__name__}")
        if direction not in ("higher", "lower"):
            raise InvalidInputError(f"direction must be 'higher' or 'lower', not {direction!r}")
        functools.update_wrapper(self, function, updated=())
        self.name = name or str(getattr(function, "__name__", type(function).__name__))
        self.direction = direction
        self._function = function
        self._needs = (needs,) if isinstance(needs, str) else tuple(needs)
        self._asked: dict[str, bool] = {}  # Argument name: whether the scorer cannot do without it.
        for parameter in inspect.signature(function).parameters.values():
            required = parameter.default is parameter.empty
            if parameter.kind is parameter.VAR_KEYWORD:
                self._asked = dict.fromkeys(_ARGUMENTS, False) | self._asked
            elif parameter.name in _ARGUMENTS:
                self._asked[parameter.name] = required
            elif required and parameter.kind is not parameter.VAR_POSITIONAL:
                raise InvalidInputError(
                    f"scorer {self.name!r} asks for {parameter.name!r}; "
                    f"a scorer may ask for {', '.join(_ARGUMENTS)}"
                )
        self.reads_trace = "trace" in self._asked

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._function(*args, **kwargs)

    def score(self, row: Row) -> Any:
        expectations = _Expectations({k: v for k, v in row.expectations.items() if v is not None})
        for name in self._needs:
            expectations[name]
        arguments = {}
        for name, required in self._asked.items():
            if name == "expectations":
                value, lacking = expectations, not expectations
            else:
                value = getattr(row, name)
                lacking = value is None and not (name == "outputs" and row.predicted)
            if lacking and required:
                raise SkipRow(f"the record has no {name}")
            arguments[name] = value
        return resolve(self._function(**arguments))


@overload
def scorer(function: Callable[..., Any], /) -> FunctionScorer: ...
@overload
def scorer(
    *, name: str | None = None, direction: Direction = "higher", needs: Iterable[str] = ()
) -> Callable[[Callable[..., Any]], FunctionScorer]: ...
def scorer(
    function: Callable[..., Any] | None = None,
    /,
    *,
    name: str | None = None,
    direction: Direction = "higher",
    needs: Iterable[str] = (),
) -> FunctionScorer | Callable[[Callable[..., Any]], FunctionScorer]:
    """Makes a scorer of a function that asks by name for any of inputs, outputs, expectations and trace.

    It may return a bool, a number, "yes" or "no", a Feedback, a dict or list of several scores, or None
    to skip the row. Rows that lack an expectation it reads, or one named in `needs`, are skipped too.
    """
    if function is None:
        return lambda function: FunctionScorer(function, name, direction, needs)
    return FunctionScorer(function, name, direction, needs)


def read_scores(name: str, returned: Any) -> list[tuple[str, float, str | None]]:
    """The name, value and rationale of each score in a scorer's return value."""
    if returned is None:
        return []
    if (number := as_number(returned)) is not None:
        if not math.isfinite(number):
            raise ValueError(f"{name} is {number}, which is not a score; return None to skip a row")
        return [(name, float(number), None)]
    if isinstance(returned, str):
        if (word := returned.strip().lower()) in GRADES:
            return [(name, GRADES[word], None)]
    elif isinstance(returned, Mapping):
        if (key := _value_key(returned)) is not None:
            return read_scores(name, Feedback(returned[key], returned.get("rationale")))
        return [score for key, item in returned.items() for score in read_scores(str(key), item)]
    elif hasattr(returned, "value"):  # Our Feedback, MLflow's, or an enum member.
        return _read_feedback(name, returned)
    elif isinstance(returned, tuple) and len(returned) == 2 and isinstance(returned[1], str):
        return read_scores(name, Feedback(*returned))
    elif isinstance(returned, list) and all(hasattr(item, "rationale") for item in returned):
        return [score for item in returned for score in read_scores(name, item)]
    raise TypeError(f"{name} is {repr(returned)[:80]}; a score is a bool, a number, 'yes' or 'no'")


def _value_key(returned: Mapping[Any, Any]) -> str | None:
    """Where the score is, if the dict is one score with its rationale rather than several scores."""
    return next((key for key in ("value", "score") if returned.keys() - {"rationale"} == {key}), None)


def _read_feedback(name: str, feedback: Any) -> list[tuple[str, float, str | None]]:
    if error := getattr(feedback, "error", None):
        raise ValueError(str(error))
    # MLflow calls an unnamed Feedback "feedback".
    if hasattr(feedback, "rationale") and getattr(feedback, "name", None) not in (None, "feedback"):
        name = feedback.name
    rationale = getattr(feedback, "rationale", None)
    rationale = None if rationale is None else to_plain(str(rationale))
    return [(key, value, own or rationale) for key, value, own in read_scores(name, feedback.value)]
