"""What a flow's Python files import. Every worker loads this module, so keep its imports few."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeVar, overload

from evalog.schemas.errors import InvalidInputError
from evalog.user_code.plain import as_number, to_plain

Function = TypeVar("Function", bound=Callable[..., Any])

TOOL_MARK = "__evalog_tool__"


class SkipRow(Exception):
    """Raise this in a scorer or a tool to skip a row. The row is then neither scored nor failed."""


class ToolProvider:
    """Base of a class whose method is a tool. Node inputs that its constructor asks for are passed there."""


class PromptTemplate(str):
    """Marks the parameter of a custom_llm tool that receives the node's template."""


class Metric(NamedTuple):
    key: str
    # None stands for NaN or infinity.
    value: int | float | None
    variant_id: str | None


# The lists that `log_metric` appends to. This is a global because threads that a node starts would not see
# a context variable. That is safe, since a run's lines have all ended before it aggregates.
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
    _collecting[-1].append(Metric(key=to_plain(str(key)), value=to_plain(number), variant_id=variant))


@contextmanager
def collecting_metrics(metrics: list[Metric]) -> Iterator[None]:
    _collecting.append(metrics)
    try:
        yield
    finally:
        _collecting.pop()
