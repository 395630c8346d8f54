"""A traced function behaves as it does untraced. Random functions are driven in random ways, once each way."""

import asyncio
import contextlib
import functools
import gc
import inspect
import pickle
import random
import sys
import textwrap
import types
import warnings
import weakref

import pytest
from opentelemetry import baggage, context
from opentelemetry import trace as otel

import evalog
from tests.tracing.apps import run_app

KINDS = ["function", "generator", "coroutine", "async generator"]
PARAMETERS = [
    "",
    "a",
    "a, b=2",
    "a=1, /, b=2, *rest",
    "a=1, *, key=3",
    "a=0, /, **more",
    "*rest, key, **more",
]
ERRORS = [ValueError, KeyError, GeneratorExit, StopIteration, StopAsyncIteration, asyncio.CancelledError]


@types.coroutine
def pause():
    return (yield "paused")


def statements(rng, kind, depth=0):
    simple = ["log.append(repr(sys.exception()))", "log.append('here')"]
    simple += ["log.append((yield 'a'))", "yield 7"] * 2 * ("generator" in kind)
    simple += ["log.append(await pause())"] * 2 * (kind in ("coroutine", "async generator"))
    simple += ["log.append((yield from iter('xy')))"] * (kind == "generator")
    last = [
        f"raise {rng.choice(ERRORS).__name__}('inside')",
        "return" if "async" in kind else "return 'done'",
    ]
    lines = []
    for _ in range(rng.randint(1, 3)):
        if depth < 2 and rng.random() < 0.45:
            handler = rng.choice(
                ["finally:", "except BaseException:", "except ValueError:", "except GeneratorExit:"]
            )
            lines += ["try:", statements(rng, kind, depth + 1), handler, statements(rng, kind, depth + 1)]
        else:
            lines.append(rng.choice(last if rng.random() < 0.15 else simple))
    return textwrap.indent("\n".join(lines), "    ")


def random_source(rng, kind):
    """Source code that defines `subject` as a function or a method, or as a function that returns what one makes."""
    head = "async def" if kind in ("coroutine", "async generator") else "def"
    parameters = rng.choice(PARAMETERS)
    body = "    log.append({k: v for k, v in locals().items() if k not in ('self', 'cls')})\n"
    body += statements(rng, kind) + "\n    yield 'last'" * ("generator" in kind)
    form = rng.choice(["plain", "plain", "returned", "partial", "method", "classmethod", "staticmethod"])
    if form == "plain":
        return f"@decorate\n{head} subject({parameters}):\n{body}"
    if form in ("returned", "partial"):
        made = "lambda *args, **kwargs: inner(*args, **kwargs)" if form == "returned" else "partial(inner)"
        return f"{head} inner({parameters}):\n{body}\nsubject = decorate({made})"
    decorators = ["@decorate"] + [f"@{form}"] * (form != "method")
    rng.shuffle(decorators)
    first = {"method": "self, ", "classmethod": "cls, ", "staticmethod": ""}[form]
    method = "\n".join([*decorators, f"{head} subject({first}{parameters}):", body])
    return f"class Owner:\n{textwrap.indent(method, '    ')}\nsubject = Owner().subject"


def outcome(action):
    try:
        return "gave", action()
    except BaseException as error:
        return type(error), error.args, repr(error.__cause__), repr(error.__context__)


def finish(awaitable, rng, log):
    """Runs an awaitable as an event loop would, and sometimes throws into it as a cancellation does."""
    step = functools.partial(awaitable.send, None)
    while True:
        log.append(step())
        log.append(evalog.current_trace_id())
        throws = rng.random() < 0.3
        step = functools.partial(
            *(awaitable.throw, asyncio.CancelledError()) if throws else (awaitable.send, 1)
        )


def history(source, decorate, seed):
    """All that the function and its caller can see, as the caller does random things to it."""
    rng, log = random.Random(seed), []
    names = {"log": log, "decorate": decorate, "partial": functools.partial}
    exec(source, names := names | {"sys": sys, "pause": pause, "CancelledError": asyncio.CancelledError})
    subject = names["subject"]
    checks = (inspect.isgeneratorfunction, inspect.iscoroutinefunction, inspect.isasyncgenfunction)
    log.append([inspect.signature(subject), *(check(subject) for check in checks)])
    args, kwargs = [1, 2, 3][: rng.choice([0, 1, 1, 1, 3])], rng.choice([{}, {}, {}, {"key": 4}, {"a": 5}])
    called = outcome(lambda: subject(*args, **kwargs))
    made = called[1]
    if called[0] != "gave" or not hasattr(made, "__qualname__"):
        # The message about wrong arguments names the stand-in of a partial, so only the error's type is compared.
        return [*log, called[0] if "partial(" in source else called]
    log.append((type(made), made.__qualname__))
    for _ in range(8):
        error = rng.choice(ERRORS)("outside")
        choices = [("send", None)] * 5 + [("send", "sent"), ("throw", error), ("throw", error), ("close",)]
        method, *given = rng.choice(choices)
        if inspect.isasyncgen(made):
            log.append(outcome(lambda: finish(getattr(made, "a" + method)(*given), rng, log)))  # noqa: B023
        elif inspect.iscoroutine(made) and (method == "close" or type(error) is GeneratorExit):
            continue  # Python closes an awaited coroutine rather than throwing into it. Another test has this.
        else:
            log.append(outcome(lambda: getattr(made, method)(*given)))  # noqa: B023
        log.append(evalog.current_trace_id())
    return list(log)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning", "ignore::RuntimeWarning")
@pytest.mark.filterwarnings("ignore::SyntaxWarning")
@pytest.mark.slow
def test_a_traced_function_behaves_as_an_untraced_one(kind, spans):
    for seed in range(600):
        source = random_source(random.Random(seed), kind)
        expected = history(source, lambda function: function, seed)
        assert history(source, evalog.trace, seed) == expected, f"seed {seed}:\n{source}"
    gc.collect()
    assert len(spans()) > 150


def test_a_context_manager_sees_the_error_of_its_block(spans):
    seen = []

    @contextlib.contextmanager
    @evalog.trace
    def transaction():
        try:
            yield
        except ValueError:
            seen.append("rollback")
            raise

    @contextlib.asynccontextmanager
    @evalog.trace
    async def forgiving():
        with contextlib.suppress(ValueError):
            yield
        await asyncio.sleep(0)
        seen.append("forgiven")

    async def main():
        async with forgiving():
            with transaction():
                raise ValueError

    asyncio.run(main())
    assert seen == ["rollback", "forgiven"]
    assert [(span.name, span.status.is_ok) for span in spans()] == [
        ("transaction", False),
        ("forgiving", True),
    ]


def test_closing_a_coroutine_or_never_awaiting_it(spans):
    seen = []

    async def work():
        try:
            await pause()
        finally:
            seen.append("cleaned")

    for function in (evalog.trace(work), evalog.trace(lambda: work())):
        (started := function()).send(None)
        started.close()
        with warnings.catch_warnings(record=True, action="always") as warned:
            function()
        assert [str(each.message) for each in warned] == [
            f"coroutine '{work.__qualname__}' was never awaited"
        ]
    assert seen == ["cleaned"] * 2


@pytest.mark.parametrize("kept", [True, False])
def test_the_event_loop_closes_an_unfinished_async_generator_once(spans, kept):
    seen, held = [], []

    @evalog.trace
    async def stream():
        try:
            yield "a"
        finally:
            await asyncio.sleep(0)
            seen.append("cleaned")

    async def main():
        asyncio.get_running_loop().set_exception_handler(lambda loop, problem: seen.append(problem))
        held.append(stream())
        await anext(held[0])
        if not kept:
            held.clear()
            while not seen:
                await asyncio.sleep(0)

    asyncio.run(main())
    assert seen == ["cleaned"]
    assert [span.attributes["output.value"] for span in spans()] == ["a"]


def test_a_generator_keeps_its_spans_to_itself_and_shares_its_baggage(provider, spans):
    tracer = provider.get_tracer("app")

    @evalog.trace
    def stream():
        with tracer.start_as_current_span("inner"):
            token = context.attach(baggage.set_baggage("tenant", "a"))
            yield
            tracer.start_span("after the yield").end()
            context.detach(token)
        tracer.start_span("last").end()

    with tracer.start_as_current_span("request") as request:
        for _ in stream():
            assert (otel.get_current_span(), baggage.get_baggage("tenant")) == (request, "a")
        assert (otel.get_current_span(), baggage.get_baggage("tenant")) == (request, None)
    names = {span.context.span_id: span for span in spans()}
    parents = {span.name: names[span.parent.span_id].name for span in names.values() if span.parent}
    assert parents == {"after the yield": "inner", "inner": "stream", "last": "stream", "stream": "request"}


def test_a_returned_stream_is_the_answer(spans):
    def words():
        yield from ("Until ", "six.")

    async def async_words():
        for word in words():
            yield word

    @evalog.trace
    async def opened():
        return async_words()

    async def main():
        return [word async for word in await opened()]

    nested = evalog.trace(lambda: evalog.trace(lambda: words())())
    assert list(nested()) == asyncio.run(main()) == ["Until ", "six."]
    assert [span.attributes["output.value"] for span in spans()] == ["Until six."] * 3
    nested()
    assert len(spans()) == 2


def test_a_generator_that_the_app_also_holds_is_returned_itself(spans):
    shared = (word for word in "abc")
    get = evalog.trace(lambda: shared)
    assert get() is shared
    assert [next(get()), next(get())] == ["a", "b"]
    assert {span.attributes["output.value"] for span in spans()} == {"<generator>"}


def test_a_suspended_generator_does_not_keep_what_it_yielded_alive(spans):
    class Large:
        pass

    stream = evalog.trace(lambda: (Large() for _ in range(2)))()
    piece = weakref.ref(next(stream))
    assert piece() is None


@evalog.trace
async def at_top_level(question: str) -> str:
    """Its documentation."""
    return question


def test_other_callables_and_what_tools_read_from_a_function(spans):
    class Shop:
        @evalog.trace
        @property
        def name(self):
            return "shop"

    cached = evalog.trace(functools.cache(abs))
    assert (cached(-1), cached(-1), cached.cache_info().hits) == (1, 1, 1)
    assert (Shop().name, evalog.trace(max)(1, 2)) == ("shop", 2)
    assert len(spans()) == 4
    assert pickle.loads(pickle.dumps(at_top_level)) is at_top_level
    assert inspect.getfullargspec(at_top_level) == inspect.getfullargspec(at_top_level.__wrapped__)
    assert inspect.getsource(at_top_level).endswith("return question\n")
    assert (at_top_level.__doc__, at_top_level.__module__) == ("Its documentation.", __name__)


class Agent:
    def __init__(self):
        self.calls = 0

    def __call__(self, question):
        self.calls += 1
        return question

    async def ask(self, question):
        return question


@evalog.trace
class TracedClass:
    limit = 3


def test_a_callable_that_is_no_function_keeps_its_state_and_does_not_bind(spans):
    class Shop:
        agent, length, ask = evalog.trace(Agent()), evalog.trace(len), evalog.trace(Agent().ask)
        largest = evalog.trace(functools.partial(max, 5))

    shop = Shop()
    assert (shop.agent("a"), shop.length("ab"), asyncio.run(shop.ask("q")), shop.largest(1)) == (
        "a",
        2,
        "q",
        5,
    )
    assert [span.name for span in spans()] == ["Agent", "len", "ask", "partial"]
    shop.agent.calls += 10
    assert isinstance(shop.agent, Agent) and shop.agent.calls == 11
    assert inspect.iscoroutinefunction(shop.ask) and str(inspect.signature(shop.ask)) == "(question)"
    copied = pickle.loads(pickle.dumps(shop.agent))
    assert (copied("b"), copied.calls, len(spans())) == ("b", 12, 1)

    class AsyncAgent:
        __call__ = Agent.ask

    assert inspect.iscoroutinefunction(evalog.trace(AsyncAgent()).__call__)

    class Derived(TracedClass):
        pass

    assert isinstance(Derived(), TracedClass) and issubclass(Derived, TracedClass)
    assert TracedClass().limit == TracedClass.limit == 3
    assert pickle.loads(pickle.dumps(TracedClass)) is TracedClass


def test_the_descriptors_of_functools(spans):
    class Shop:
        @evalog.trace
        @functools.cached_property
        def stock(self):
            return []

        @evalog.trace
        @functools.singledispatchmethod
        def find(self, what):
            return "by name"

        @find.register
        def _(self, what: int):
            return "by number"

        def pay(self, amount):
            return amount

        tip = evalog.trace(functools.partialmethod(pay, 2))

    shop = Shop()
    assert shop.stock is shop.stock
    assert (shop.find("a"), shop.find(1), shop.tip()) == ("by name", "by number", 2)
    assert [span.name for span in spans()] == ["stock", "find", "find", "pay"]
    with pytest.raises(TypeError, match="Give a name as"):
        evalog.trace("a name")


def test_collecting_an_unfinished_generator_does_not_crash_python(tmp_path):
    code = """
        import contextvars, gc
        from opentelemetry import trace
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import SimpleSpanProcessor
        from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

        trace.set_tracer_provider(provider := TracerProvider())
        provider.add_span_processor(SimpleSpanProcessor(exporter := InMemorySpanExporter()))
        request = contextvars.ContextVar("request")

        @evalog.trace
        def stream():
            try:
                yield "piece"
            finally:
                answer("cleaning up")

        # The collector starts at each of the allocations that setting the app's variable makes.
        for allocations in range(20):
            gc.disable()
            cycle = [stream()]
            cycle.append(cycle)
            next(cycle[0])
            del cycle
            gc.set_threshold(gc.get_count()[0] + allocations)
            gc.enable()
            for number in range(10):
                request.set(number)
            gc.collect()
        print(len(exporter.get_finished_spans()), evalog.current_trace_id())
    """
    # With this allocator, the use of freed memory fails at once.
    assert run_app(tmp_path, "shop", code, PYTHONMALLOC="debug") == ("40 None", "")
