"""Plain functions as scorers: the `@scorer` decorator."""

import functools
import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NoReturn, overload

from evalog.evaluation.binding import Missing
from evalog.evaluation.scorers.base import Row, Scorer
from evalog.evaluation.scorers.row_inputs import find_input
from evalog.flows.tools import SkipRow
from evalog.schemas.errors import InvalidInputError
from evalog.schemas.lines import Direction
from evalog.user_code.awaiting import resolve
from evalog.user_code.fingerprints import fingerprint

_ARGUMENTS = ("inputs", "outputs", "expectations", "tags", "trace")
_LANGSMITH_EXPECTATIONS = "reference_outputs"


class _MissingExpectation(SkipRow, KeyError):
    __str__ = Exception.__str__


class _Expectations(dict[str, Any]):
    """A record's expectations. Reading one that it lacks skips the row, while any other KeyError fails it."""

    def __missing__(self, name: str) -> NoReturn:
        raise _MissingExpectation(f"the record has no expectation {name!r}")


class FunctionScorer(Scorer):
    """The scorer that `@scorer` makes of a function. Calling it calls the function."""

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
        # The arguments that the function asks for, each with whether it is required.
        self._asked: dict[str, bool] = {}
        parameters = inspect.signature(function).parameters
        self._is_autoevals = _is_autoevals(parameters)
        for parameter in () if self._is_autoevals else parameters.values():
            required = parameter.default is parameter.empty
            if parameter.kind is parameter.VAR_KEYWORD:
                self._asked = dict.fromkeys(_ARGUMENTS, False) | self._asked
            elif parameter.name == "tags" and not required and parameter.default:
                continue  # A parameter that has tags of its own is a setting of the scorer.
            elif parameter.name in _ARGUMENTS or (required and parameter.name == _LANGSMITH_EXPECTATIONS):
                self._asked[parameter.name] = required
            elif required and parameter.kind is not parameter.VAR_POSITIONAL:
                raise InvalidInputError(
                    f"scorer {self.name!r} asks for {parameter.name!r}; "
                    f"a scorer may ask for {', '.join(_ARGUMENTS)}"
                )
        self.reads_trace = "trace" in self._asked

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._function(*args, **kwargs)

    def fingerprint(self) -> str:
        """Returns a hash of the function, of the code and values that it uses, and of the scorer's options."""
        return fingerprint(self._function, self.direction, self._needs)

    def score(self, row: Row) -> Any:
        expectations = _Expectations({k: v for k, v in row.expectations.items() if v is not None})
        for name in self._needs:
            expectations[name]  # Skips the row if the record lacks it.
        if self._is_autoevals:
            return resolve(self._function(**_autoevals_arguments(row, expectations)))
        arguments = {}
        for name, required in self._asked.items():
            if name in ("expectations", _LANGSMITH_EXPECTATIONS):
                value, lacking = expectations, not expectations
            else:
                value = getattr(row, name)
                lacking = value is None and not (name == "outputs" and row.predicted)
            if lacking and required:
                raise SkipRow(f"the record has no {name}")
            arguments[name] = value
        return resolve(self._function(**arguments))


def _is_autoevals(parameters: Mapping[str, inspect.Parameter]) -> bool:
    """A scorer of autoevals takes (output, expected=None, **kwargs)."""
    kinds = [each.kind for each in parameters.values()]
    return list(parameters)[:2] == ["output", "expected"] and inspect.Parameter.VAR_KEYWORD in kinds


def _autoevals_arguments(row: Row, expectations: _Expectations) -> dict[str, Any]:
    # Some of these scorers would give 0 for a record that has no ground truth, so it is skipped.
    expected = expectations["expected_response"]
    if row.outputs is None and not row.predicted:
        raise SkipRow("the record has no outputs")
    output = find_input("answer", row) if isinstance(expected, str) else row.outputs
    question = find_input("question", row)
    return {"output": output, "expected": expected, "input": None if type(question) is Missing else question}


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
    """Makes a scorer of a function that asks by name for any of inputs, outputs, expectations, tags and trace.

    It may return a bool, a number, "yes" or "no", a category, a Feedback, a dict or list of several, or None
    to skip the row. Rows that lack an expectation it reads, or one named in `needs`, are skipped too.
    """
    if function is None:
        return lambda function: FunctionScorer(function, name=name, direction=direction, needs=needs)
    return FunctionScorer(function, name=name, direction=direction, needs=needs)
