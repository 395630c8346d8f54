"""Plain functions as scorers: the `@scorer` decorator."""

import functools
import inspect
from collections.abc import Callable, Iterable
from typing import Any, NoReturn, overload

from evalog.evaluation.scorers.base import Row, Scorer
from evalog.flows.tools import SkipRow
from evalog.schemas.errors import InvalidInputError
from evalog.schemas.lines import Direction
from evalog.user_code.awaiting import resolve
from evalog.user_code.fingerprints import fingerprint

_ARGUMENTS = ("inputs", "outputs", "expectations", "tags", "trace")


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

    def fingerprint(self) -> str:
        """Returns a hash of the function, of the code and values that it uses, and of the scorer's options."""
        return fingerprint(self._function, self.direction, self._needs)

    def score(self, row: Row) -> Any:
        expectations = _Expectations({k: v for k, v in row.expectations.items() if v is not None})
        for name in self._needs:
            expectations[name]  # Skips the row if the record lacks it.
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
    """Makes a scorer of a function that asks by name for any of inputs, outputs, expectations, tags and trace.

    It may return a bool, a number, "yes" or "no", a Feedback, a dict or list of several scores, or None
    to skip the row. Rows that lack an expectation it reads, or one named in `needs`, are skipped too.
    """
    if function is None:
        return lambda function: FunctionScorer(function, name=name, direction=direction, needs=needs)
    return FunctionScorer(function, name=name, direction=direction, needs=needs)
