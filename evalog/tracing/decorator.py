"""`@trace` makes a span for each call of a function, with its arguments and result as OpenInference attributes."""

import functools
import inspect
import types
from collections.abc import Callable
from typing import Any, TypeVar, overload

from opentelemetry import trace as otel

from evalog.schemas.values import JsonObject
from evalog.tracing.calls import Call
from evalog.tracing.relays import handed_over, stand_in_function
from evalog.tracing.traced_objects import TracedObject

Function = TypeVar("Function", bound=Callable[..., Any])


def current_trace_id() -> str | None:
    """Returns the id of the current trace, or None outside one. Keep it to log feedback on the trace later."""
    context = otel.get_current_span().get_span_context()
    return otel.format_trace_id(context.trace_id) if context.is_valid else None


def _arguments(signature: inspect.Signature, args: Any, kwargs: JsonObject) -> JsonObject:
    """Returns a call's arguments by name, so that a record made from the trace can be passed back to the function."""
    try:
        bound = signature.bind_partial(*args, **kwargs).arguments
    except TypeError:
        # Either the call is about to raise a better error, or a decorator takes more than it says.
        return kwargs
    named: JsonObject = {}
    for name, value in bound.items():
        if signature.parameters[name].kind is inspect.Parameter.VAR_KEYWORD:
            named |= value
        elif name not in ("self", "cls"):
            named[name] = value
    return named


def _name_of(function: Any) -> str:
    return str(getattr(function, "__name__", type(function).__name__))


def _traced(function: Callable[..., Any], *, name: str, kind: str) -> Callable[..., Any]:
    try:
        signature = inspect.signature(function)
    except (ValueError, NameError):  # Some built-in functions have none, and an annotation may not exist yet.
        signature = inspect.signature(lambda *args, **kwargs: None)

    def start(args: Any, kwargs: JsonObject) -> Call:
        return Call(name, kind, lambda: _arguments(signature, args, kwargs))

    def traced(*args: Any, **kwargs: Any) -> Any:
        call = start(args, kwargs)
        call.enter()
        try:
            try:
                outcome = [function(*args, **kwargs)]
            finally:
                call.leave()
        except BaseException as error:
            call.raised(error)
            raise
        return handed_over(call, outcome)

    return stand_in_function(function, start) or traced


@overload
def trace(function: Function, /) -> Function: ...
@overload
def trace(*, name: str | None = None, kind: str = "chain") -> Callable[[Function], Function]: ...
def trace(function: Any = None, /, *, name: str | None = None, kind: str = "chain") -> Any:
    """Decorates a function so that each call is recorded as a span.

    The function may be async, a generator, or both, and behaves as it does without the decorator. `kind` is an
    OpenInference span kind, such as "retriever" or "tool".
    """
    decorate = functools.partial(trace, name=name, kind=kind)
    if function is None:
        return decorate
    if isinstance(function, staticmethod | classmethod):
        return type(function)(decorate(function.__func__))
    if isinstance(function, property) and function.fget:
        return function.getter(decorate(function.fget))
    if isinstance(function, functools.cached_property):
        return type(function)(decorate(function.func))
    if isinstance(function, functools.partialmethod | functools.singledispatchmethod):
        return TracedObject(function, function.func, trace(name=name or _name_of(function.func), kind=kind))
    if not callable(function):
        raise TypeError(f'trace takes a function, not {function!r}. Give a name as trace(name="…")')
    name = name or _name_of(function)
    traced = _traced(function, name=name, kind=kind.upper())
    if not hasattr(type(function), "__get__") or isinstance(function, types.MethodType | functools.partial):
        return TracedObject(function, traced, trace(name=name, kind=kind))
    functools.update_wrapper(traced, function)
    # What acts as a function keeps its public methods, such as the `cache_clear` of `functools.cache`.
    for method, _ in inspect.getmembers_static(type(function), inspect.isroutine):
        if not method.startswith("_") and callable(getattr(type(function), method)):
            setattr(traced, method, getattr(function, method))
    return traced
