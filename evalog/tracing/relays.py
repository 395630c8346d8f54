"""Stands between a generator or coroutine and its consumer, and passes on all that either does.

The stand-in is a real generator or coroutine, made by a real function with the parameters of the original. So
`inspect` sees the same kind of thing, and wrong arguments raise at the call rather than at the first step. Python can
give a function parameters only through source code, which is why the stand-ins are compiled from templates.
"""

import dis
import functools
import inspect
import sys
import types
from collections.abc import Callable, Generator
from typing import Any

from evalog.schemas.values import JsonObject
from evalog.tracing.calls import Call

# The names start with "evalog_" so that no parameter hides them. An error is thrown on at the next step and not in
# the `except` block, where the app would see it as an error that is being handled.
_GENERATOR = """
def stand_in{parameters}:
    evalog_relay = evalog_begin({arguments})
    while evalog_relay.step():
        try:
            evalog_relay.send((yield evalog_relay.take()))
        except BaseException as evalog_error:
            evalog_relay.throw(evalog_error)
    return evalog_relay.take()
"""
_ASYNC_GENERATOR = """
async def stand_in{parameters}:
    evalog_relay = evalog_begin({arguments})
    while await evalog_relay.async_step():
        try:
            evalog_relay.send((yield evalog_relay.take()))
        except BaseException as evalog_error:
            evalog_relay.throw(evalog_error)
"""
_COROUTINE = """
async def stand_in{parameters}:
    return await evalog_begin({arguments}).result()
"""
_TEMPLATES: list[tuple[Callable[[Any], bool], type, str]] = [
    (inspect.isgeneratorfunction, types.GeneratorType, _GENERATOR),
    (inspect.isasyncgenfunction, types.AsyncGeneratorType, _ASYNC_GENERATOR),
    (inspect.iscoroutinefunction, types.CoroutineType, _COROUTINE),
]
_NOT_GIVEN = object()


class _Relay:
    """Drives a generator or coroutine, with its call's span current during each step."""

    def __init__(self, call: Call, source: Any) -> None:
        self._call = call
        self._source = source
        self._has_begun = False
        # What the next step sends or else throws, and what the last step yielded or returned. Each list holds its
        # value only until that is passed on, and the stand-in calls the lists' own methods because those are quick.
        self._sent: list[Any] = [None]
        self._thrown: list[BaseException] = []
        self._produced: list[Any] = []
        self.send, self.throw, self.take = self._sent.append, self._thrown.append, self._produced.pop

    def __del__(self) -> None:
        # Nothing else ends the span of a stand-in that is dropped before its first step.
        if not self._has_begun:
            self._call.end()
            if isinstance(self._source, types.CoroutineType):
                self._source.close()  # Python warns that the stand-in was never awaited, and once is enough.

    def step(self) -> bool:
        """Runs a generator up to its next `yield`. Returns False if it returned instead."""
        self._has_begun = True
        self._call.enter()
        try:
            try:
                piece = (
                    self._source.send(self._sent.pop())
                    if self._sent
                    else self._source.throw(self._thrown.pop())
                )
            finally:
                self._call.leave()
        except StopIteration as stop:
            self._produced.append(stop.value)
            self._call.returned(stop.value)
            return False
        except BaseException as error:
            self._call.raised(error)
            raise
        self._produced.append(piece)
        self._call.yielded(piece)
        return True

    @types.coroutine
    def async_step(self) -> Generator[Any, Any, bool]:
        """Runs an async generator up to its next `yield`. Returns False if it returned instead."""
        self._has_begun = True
        # The event loop must know of the stand-in alone, or it would close both generators at once at shutdown.
        hooks = sys.get_asyncgen_hooks()
        sys.set_asyncgen_hooks(firstiter=None, finalizer=lambda generator: None)
        try:
            resume = self._source.asend if self._sent else self._source.athrow
            pending = _Relay(self._call, resume((self._sent or self._thrown).pop()))
        finally:
            sys.set_asyncgen_hooks(*hooks)
        try:
            piece = yield from pending._awaited()
        except StopAsyncIteration:
            self._call.end()
            return False
        except BaseException as error:
            self._call.raised(error)
            raise
        self._produced.append(piece)
        self._call.yielded(piece)
        return True

    @types.coroutine
    def result(self) -> Generator[Any, Any, Any]:
        """Runs a coroutine to its end."""
        try:
            outcome = [(yield from self._awaited())]
        except BaseException as error:
            self._call.raised(error)
            raise
        return handed_over(self._call, outcome)

    def _awaited(self) -> Generator[Any, Any, Any]:
        """Does what `await` would, but leaves the span whenever the source is suspended."""
        self._has_begun = True
        while True:
            self._call.enter()
            try:
                resume = self._source.send if self._sent else self._source.throw
                self._produced.append(resume((self._sent or self._thrown).pop()))
            except StopIteration as stop:
                return stop.value
            finally:
                self._call.leave()
            try:
                self.send((yield self.take()))
            except BaseException as error:
                self.throw(error)


def _compiled(template: str, signature: inspect.Signature, begin: Callable[[JsonObject], _Relay]) -> Any:
    """Makes a function from a template. It calls `begin` with its arguments by name, with _NOT_GIVEN for defaults."""
    bare = [
        each.replace(annotation=each.empty, default=each.empty if each.default is each.empty else None)
        for each in signature.parameters.values()
    ]
    arguments = ", ".join(f"{each.name!r}: {each.name}" for each in bare)
    source = template.format(parameters=inspect.Signature(bare), arguments=f"{{{arguments}}}")
    namespace: JsonObject = {"evalog_begin": begin}
    exec(compile(source, "<evalog.trace>", "exec"), namespace)
    function = namespace.pop("stand_in")
    function.__defaults__ = tuple(_NOT_GIVEN for _ in function.__defaults__ or ()) or None
    function.__kwdefaults__ = dict.fromkeys(function.__kwdefaults__ or (), _NOT_GIVEN) or None
    return function


def _bare(function: Any) -> Any:
    """Copies a callable so that its signature is what its code takes, whatever its decorators say that it takes."""
    if type(function) is functools.partial:
        return functools.partial(_bare(function.func), *function.args, **function.keywords)
    if type(function) is types.MethodType:
        return types.MethodType(_bare(function.__func__), function.__self__)
    if type(function) is not types.FunctionType:
        return lambda *args, **kwargs: None
    bare = types.FunctionType(function.__code__, {}, None, function.__defaults__, function.__closure__)
    bare.__kwdefaults__ = function.__kwdefaults__
    return bare


def stand_in_function(function: Callable[..., Any], start: Callable[[Any, JsonObject], Call]) -> Any:
    """Returns a stand-in for a generator function or an async function, and None for any other function.

    `start` is given the positional and keyword arguments when the first step is taken.
    """
    template = next((template for is_kind, _, template in _TEMPLATES if is_kind(function)), None)
    named = function.func if isinstance(function, functools.partial) else function
    code = getattr(named, "__code__", None)
    # A plain function can be marked as async. It runs when it is called, so its stand-in must too.
    if template is None or (code and template is _COROUTINE and not code.co_flags & inspect.CO_COROUTINE):
        return None
    try:
        signature = inspect.signature(_bare(function))
    except ValueError:  # It is a partial that no call can satisfy, which the call itself should say.
        return None
    rest = next(
        (name for name, each in signature.parameters.items() if each.kind is each.VAR_POSITIONAL), None
    )

    def begin(arguments: JsonObject) -> _Relay:
        given = {
            name: value
            for name, value in arguments.items()
            if value is not _NOT_GIVEN and (name != rest or value)
        }
        bound = inspect.BoundArguments(signature, given)
        args, kwargs = bound.args, bound.kwargs
        source = function(*args, **kwargs)
        return _Relay(start(args, kwargs), source)

    stand_in = _compiled(template, signature, begin)
    functools.update_wrapper(stand_in, named, assigned=("__name__", "__qualname__"), updated=())
    return types.coroutine(stand_in) if code and code.co_flags & inspect.CO_ITERABLE_COROUTINE else stand_in


# For each type of generator or coroutine, a function that makes a stand-in from a relay.
_STAND_INS = {
    kind: _compiled(template, inspect.signature(lambda relay: None), lambda arguments: arguments["relay"])
    for _, kind, template in _TEMPLATES
}


def _references(outcome: list[Any]) -> int:
    return sys.getrefcount(outcome[0])


_ONLY_THE_LIST = _references([object()])


def _is_new(source: Any) -> bool:
    """Whether a generator or coroutine has yet to take its first step."""
    if isinstance(source, types.GeneratorType):
        is_awaitable = source.gi_code.co_flags & inspect.CO_ITERABLE_COROUTINE
        return inspect.getgeneratorstate(source) == inspect.GEN_CREATED and not is_awaitable
    if isinstance(source, types.CoroutineType):
        return inspect.getcoroutinestate(source) == inspect.CORO_CREATED
    if sys.version_info >= (3, 12):
        return inspect.getasyncgenstate(source) == inspect.AGEN_CREATED
    frame = source.ag_frame
    return bool(frame) and frame.f_code.co_code[frame.f_lasti] == dis.opmap["RETURN_GENERATOR"]


def handed_over(call: Call, outcome: list[Any]) -> Any:
    """Ends a call with the one value in `outcome`, and returns what its caller should get.

    A new generator or coroutine that nothing else refers to has yet to do the call's work. The caller gets a stand-in
    for it, and the span lasts until that ends. One that the app holds elsewhere too is returned as it is, since the
    app could tell the difference. The value comes in a list so that its references can be counted.
    """
    make = _STAND_INS.get(type(outcome[0])) if type(type(outcome[0])) is type else None
    if make and call.is_traced and _references(outcome) == _ONLY_THE_LIST and _is_new(outcome[0]):
        stand_in = make(_Relay(call, source := outcome.pop()))
        stand_in.__name__, stand_in.__qualname__ = source.__name__, source.__qualname__
        return stand_in
    call.returned(outcome[0])
    return outcome.pop()
