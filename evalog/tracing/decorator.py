"""`@trace` makes a span for each call of a function, with its arguments and result as OpenInference attributes."""

import functools
import inspect
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import aclosing, closing, contextmanager
from typing import Any, TypeVar, overload

from opentelemetry import trace as otel

from evalog.models.connections import Connection
from evalog.schemas.values import JsonObject, dumps
from evalog.user_code.plain import to_plain

Function = TypeVar("Function", bound=Callable[..., Any])

_tracer = otel.get_tracer("evalog")
_END = object()


def value_attributes(side: str, value: Any) -> JsonObject:
    """Returns the attributes that record a value as a span's "input" or "output", as `side` says."""
    try:
        plain = to_plain(value)
    except (
        Exception
    ):  # Converting a value calls its methods, which may raise. Tracing must not break the app.
        plain = f"<{type(value).__name__}>"
    if isinstance(plain, str):
        return {f"{side}.value": plain, f"{side}.mime_type": "text/plain"}
    return {f"{side}.value": dumps(plain), f"{side}.mime_type": "application/json"}


def call_attributes(inputs: JsonObject, kind: str = "CHAIN") -> JsonObject:
    """Returns the attributes that a span starts with: its kind and its inputs."""
    return {"openinference.span.kind": kind} | value_attributes("input", inputs)


def join_pieces(pieces: list[Any]) -> Any:
    """Combines the pieces that a generator yielded: into one string if all are text, and otherwise as a list."""
    return "".join(pieces) if all(isinstance(piece, str) for piece in pieces) else pieces


def current_trace_id() -> str | None:
    """Returns the id of the current trace, or None outside one. Keep it to log feedback on the trace later."""
    context = otel.get_current_span().get_span_context()
    return otel.format_trace_id(context.trace_id) if context.is_valid else None


class _Call:
    """The span of one call.

    It is the current span only while the function's own code runs, and not while a generator is suspended.
    """

    def __init__(self, span: otel.Span) -> None:
        self.span = span
        self.pieces: list[Any] = []

    def running(self) -> Any:
        return otel.use_span(self.span)

    def returned(self, value: Any) -> Any:
        if self.span.is_recording():
            self.span.set_attributes(value_attributes("output", value))
        return value


def _arguments(signature: inspect.Signature, args: Any, kwargs: JsonObject) -> JsonObject:
    """Returns a call's arguments by name, so that a record made from the trace can be passed back to the function."""
    try:
        bound = signature.bind(*args, **kwargs).arguments
    except TypeError:  # The arguments do not fit, and the call itself is about to raise a better error.
        return {}
    named: JsonObject = {}
    for name, value in bound.items():
        if signature.parameters[name].kind is inspect.Parameter.VAR_KEYWORD:
            named |= value
        elif name not in ("self", "cls"):
            named[name] = value
    return {name: repr(value) if isinstance(value, Connection) else value for name, value in named.items()}


def _traced(function: Callable[..., Any], *, name: str, kind: str) -> Callable[..., Any]:
    signature = inspect.signature(function)

    @contextmanager
    def calling(args: Any, kwargs: JsonObject) -> Iterator[_Call]:
        call = _Call(_tracer.start_span(name))
        if call.span.is_recording():
            call.span.set_attributes(call_attributes(_arguments(signature, args, kwargs), kind))
        try:
            yield call
        finally:
            if call.pieces:
                call.returned(join_pieces(call.pieces))
            call.span.end()

    def plain(*args: Any, **kwargs: Any) -> Any:
        with calling(args, kwargs) as call, call.running():
            return call.returned(function(*args, **kwargs))

    async def awaited(*args: Any, **kwargs: Any) -> Any:
        with calling(args, kwargs) as call, call.running():
            return call.returned(await function(*args, **kwargs))

    def streamed(*args: Any, **kwargs: Any) -> Iterator[Any]:
        with calling(args, kwargs) as call, closing(function(*args, **kwargs)) as stream:
            while True:
                with call.running():
                    if (piece := next(stream, _END)) is _END:
                        return
                call.pieces.append(piece)
                yield piece

    async def awaited_stream(*args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        with calling(args, kwargs) as call:
            async with aclosing(function(*args, **kwargs)) as stream:
                while True:
                    with call.running():
                        if (piece := await anext(stream, _END)) is _END:
                            return
                    call.pieces.append(piece)
                    yield piece

    if inspect.isasyncgenfunction(function):
        return awaited_stream
    if inspect.isgeneratorfunction(function):
        return streamed
    return awaited if inspect.iscoroutinefunction(function) else plain


@overload
def trace(function: Function, /) -> Function: ...
@overload
def trace(*, name: str | None = None, kind: str = "chain") -> Callable[[Function], Function]: ...
def trace(function: Any = None, /, *, name: str | None = None, kind: str = "chain") -> Any:
    """Decorates a function so that each call is recorded as a span.

    The function may be async, a generator, or both. `kind` is an OpenInference span kind, such as "retriever" or
    "tool".
    """
    if function is None:
        return functools.partial(trace, name=name, kind=kind)
    own_name = getattr(function, "__name__", type(function).__name__)
    return functools.wraps(function)(_traced(function, name=name or own_name, kind=kind.upper()))
