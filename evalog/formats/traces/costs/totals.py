"""Adds up a trace's tokens and cost, and counts the calls that the cost leaves out."""

from collections import Counter
from collections.abc import Mapping

from msgspec.structs import replace

from evalog.formats.traces.content.payloads import finite_number
from evalog.formats.traces.conventions.step import MAX_TOKENS, NO_USAGE, Step
from evalog.formats.traces.costs.pricing import cost_of
from evalog.formats.traces.costs.tokens import Tokens, tokens_of
from evalog.formats.traces.tree import Tree
from evalog.schemas.limits import MAX_NAME_LENGTH
from evalog.schemas.prices import Price
from evalog.schemas.traces import Trace

# The price that each span arrived under, by its id. A span from `SpansReceived.v1` has prices by model instead.
# Those have no rates for the cache, so such a span is read as it was then, and a replay gives it the same cost.
SpanPrices = Mapping[str, Price | dict[str, Price]]

_MOST_MODELS_NAMED = 10


def add_up_usage(trace: Trace, tree: Tree, prices: SpanPrices) -> None:
    used = {id(step): tokens for step in tree.steps if (tokens := _tokens(step, prices))}
    # A span around a model call often repeats its token counts, so only the innermost ones are added up.
    metered = tree.innermost([step for step in tree.steps if id(step) in used])
    silent, covered = _calls_without_counts(tree, metered, used)
    costs: list[float] = []
    unpriced: list[Step] = []
    for step in metered:
        tokens, calls = used[id(step)], covered.get(id(step), 1)
        trace.input_tokens = _plus(trace.input_tokens, tokens.input)
        trace.output_tokens = _plus(trace.output_tokens, tokens.output)
        trace.cached_input_tokens = _plus(trace.cached_input_tokens, tokens.cache_read)
        if (cost := _cost(tree, step, tokens, prices, calls)) is None:
            unpriced += [step] * calls
        else:
            costs.append(cost)
    for call in silent:
        # A call may report a cost and no tokens.
        if (cost := call.cost()) is None:
            unpriced.append(call)
        else:
            costs.append(cost)
    trace.cost = finite_number(sum(costs)) if costs else None
    trace.unpriced_calls = len(unpriced)
    if unpriced:
        trace.unpriced_models = _models_of(unpriced)
    trace.models = _models_of([*metered, *silent])


def _models_of(steps: list[Step]) -> list[str]:
    return sorted({model[:MAX_NAME_LENGTH] for step in steps if (model := step.model())})[:_MOST_MODELS_NAMED]


def _tokens(step: Step, prices: SpanPrices) -> Tokens | None:
    if type(prices.get(step.span.span_id)) is dict:
        return None if (usage := step.usage()) == NO_USAGE else Tokens(*usage)
    return tokens_of(step)


def _plus(total: int | None, count: int | None) -> int | None:
    return total if count is None else min((total or 0) + count, MAX_TOKENS)


def _calls_without_counts(
    tree: Tree, metered: list[Step], used: dict[int, Tokens]
) -> tuple[list[Step], Mapping[int, int]]:
    """Returns the calls that no counts cover, and how many calls below each metered span its counts stand for."""
    bare = [step for step in tree.steps if step.kind in ("model", "embedding") and id(step) not in used]
    if not bare:
        return [], {}
    # A model's span around an embedding is a call of its own, and not a second record of that one.
    calls = [
        step
        for kind in ("model", "embedding")
        for step in tree.innermost([step for step in tree.steps if step.kind == kind])
        if id(step) not in used
    ]
    # A call may have its counts on a span below it, such as that of the HTTP request.
    below = [step for step in metered if step.kind == "app"]
    wrappers = set(map(id, calls)) - set(map(id, tree.innermost([*calls, *below]))) if below else set()
    # For each span, the metered span at or above it. Filling this in as we climb visits each span once.
    covering: dict[int, int | None] = {id(step): id(step) for step in metered}
    silent, covered = [], Counter[int]()
    for call in calls:
        path, above = [], tree.parent(call)
        while above and id(above) not in covering:
            covering[id(above)] = None
            path.append(id(above))
            above = tree.parent(above)
        cover = covering[id(above)] if above else None
        covering.update(dict.fromkeys(path, cover))
        if call.cost() is not None or (cover is None and id(call) not in wrappers):
            silent.append(call)
        elif cover is not None:
            covered[cover] += 1
    return silent, covered


def _cost(tree: Tree, step: Step, tokens: Tokens, prices: SpanPrices, calls: int) -> float | None:
    reported, price = step.cost(), prices.get(step.span.span_id)
    wrapper = tree.wrapper(step)
    if reported is None and wrapper and wrapper.usage() == step.usage():
        reported = wrapper.cost()
    if reported is not None:
        return reported
    if isinstance(price, dict):
        if (flat := price.get(step.model() or "")) is None:
            return None
        return ((tokens.input or 0) * flat.input + (tokens.output or 0) * flat.output) / 1e6
    if price is None and wrapper and not step.model():
        price = prices.get(wrapper.span.span_id)
    if step.kind == "embedding":
        tokens = replace(tokens, output=tokens.output or 0)
    return cost_of(tokens, price, calls) if isinstance(price, Price) else None
