"""What a flow's Python files import. Workers load this, so it stays light."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeVar, overload

from evalog.schemas.errors import InvalidInputError
from evalog.user_code.plain import as_number, to_plain

Function = TypeVar("Function", bound=Callable[..., Any])

TOOL_MARK = "__evalog_tool__"


class SkipRow(Exception):
    """Raised by a scorer or a tool that has nothing to say about a row: neither a score nor a failure."""


class ToolProvider:
    """Base of a class whose method is a tool. The node's inputs fill its constructor first."""


class PromptTemplate(str):
    """Marks the parameter of a custom_llm tool that receives the node's template."""


class Metric(NamedTuple):
    key: str
    # None stands for NaN or infinity.
    value: int | float | None
    variant_id: str | None


# Not a context variable, which the threads that a node starts would not see. A run's lines have all
# ended before it aggregates.
_collecting: list[list[Metric]] = []


@overload
def tool(function: Function, /) -> Function: ...
@overload
def tool(**description: Any) -> Callable[[Function], Function]: ...
def tool(function: Any = None, /, **description: Any) -> Any:
    """Marks the function that a Python node calls. Keywords describe it to editors and change nothing."""
    if function is None:
        return tool
    setattr(function, TOOL_MARK, True)
    return function


def log_metric(key: str, value: Any, variant_id: str | None = None) -> None:
    """Records a metric of the run. Does nothing outside an aggregation node."""
    if not _collecting:
        return
    if (number := as_number(value)) is None:
        raise InvalidInputError(
            f"metric {key!r} must be an int or a float, not the {type(value).__name__} {repr(value)[:80]}"
        )
    variant = None if variant_id is None else to_plain(str(variant_id))
    _collecting[-1].append(Metric(to_plain(str(key)), to_plain(number), variant))


@contextmanager
def collecting_metrics(metrics: list[Metric]) -> Iterator[None]:
    _collecting.append(metrics)
    try:
        yield
    finally:
        _collecting.pop()
