"""`@trace`: a span for each call of a function, with its arguments and result as OpenInference has them."""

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


def described(side: str, value: Any) -> JsonObject:
    """The attributes for a span's "input" or "output"."""
    try:
        plain = to_plain(value)
    except Exception:  # Turning a value into JSON runs its own methods, and tracing must not fail the app.
        plain = f"<{type(value).__name__}>"
    if isinstance(plain, str):
        return {f"{side}.value": plain, f"{side}.mime_type": "text/plain"}
    return {f"{side}.value": dumps(plain), f"{side}.mime_type": "application/json"}


def call_attributes(inputs: JsonObject, kind: str = "CHAIN") -> JsonObject:
    return {"openinference.span.kind": kind} | described("input", inputs)


def joined(pieces: list[Any]) -> Any:
    """What a stream adds up to."""
    return "".join(pieces) if all(isinstance(piece, str) for piece in pieces) else pieces


def current_trace_id() -> str | None:
    """The id of the trace under way, to log feedback on later."""
    context = otel.get_current_span().get_span_context()
    return otel.format_trace_id(context.trace_id) if context.is_valid else None


class _Call:
    """The span of one call. It is the current one only while the function itself runs."""

    def __init__(self, span: otel.Span) -> None:
        self.span = span
        self.pieces: list[Any] = []

    def running(self) -> Any:
        return otel.use_span(self.span)

    def returned(self, value: Any) -> Any:
        if self.span.is_recording():
            self.span.set_attributes(described("output", value))
        return value


def _arguments(signature: inspect.Signature, args: Any, kwargs: JsonObject) -> JsonObject:
    """By name, so that a record made from the trace can be fed back to the function."""
    try:
        bound = signature.bind(*args, **kwargs).arguments
    except TypeError:  # The call itself says what is wrong.
        return {}
    named: JsonObject = {}
    for name, value in bound.items():
        if signature.parameters[name].kind is inspect.Parameter.VAR_KEYWORD:
            named |= value
        elif name not in ("self", "cls"):
            named[name] = value
    return {name: repr(value) if isinstance(value, Connection) else value for name, value in named.items()}


def _traced(function: Callable[..., Any], name: str, kind: str) -> Callable[..., Any]:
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
                call.returned(joined(call.pieces))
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
    """Records each call as a span. `kind` is OpenInference's, such as "retriever" or "tool"."""
    if function is None:
        return functools.partial(trace, name=name, kind=kind)
    own_name = getattr(function, "__name__", type(function).__name__)
    return functools.wraps(function)(_traced(function, name or own_name, kind.upper()))
