"""Joins the three places where a tool call shows: a model's reply, the tool's span, and the next prompt."""

from collections import defaultdict, deque
from itertools import takewhile

from evalog.formats.traces.content.messages import ChatMessage
from evalog.formats.traces.content.payloads import split_arguments
from evalog.formats.traces.conventions.step import Step
from evalog.schemas.traces import ToolCall


def join_tool_calls(model_calls: list[Step], tools: list[Step]) -> list[ToolCall]:
    """Lists each call once: first those that models asked for, in order, then those that the app made itself."""
    carried_out = [_with_named_arguments(tool.tool_call()) for tool in tools]
    requested = [
        (position, calls) for position, step in enumerate(model_calls) if (calls := step.requested_tools())
    ]
    if not requested:
        return carried_out
    unclaimed: defaultdict[str, deque[ToolCall]] = defaultdict(deque)
    for call in carried_out:
        unclaimed[call.name].append(call)
    claimed = set()
    joined = []
    for position, calls in requested:
        for call in calls:
            if candidates := unclaimed.get(call.name):
                match = _claim(call, candidates)
                claimed.add(id(match))
                call.result = match.result
                call.arguments = match.arguments if call.arguments is None else call.arguments
        if position + 1 < len(model_calls) and any(call.result is None for call in calls):
            _fill_results(calls, model_calls[position + 1].prompt())
        joined += calls
    return joined + [call for call in carried_out if id(call) not in claimed]


def _claim(call: ToolCall, candidates: deque[ToolCall]) -> ToolCall:
    """Removes and returns the executed call that matches a requested one.

    Parallel calls may start in any order, so a matching id or matching arguments are preferred to the first
    in line.
    """
    for index, candidate in zip(range(64), candidates, strict=False):
        if candidate.id == call.id if candidate.id and call.id else candidate.arguments == call.arguments:
            del candidates[index]
            return candidate
    return candidates.popleft()


def _fill_results(calls: list[ToolCall], next_prompt: list[ChatMessage]) -> None:
    # Only what follows the model's last turn can answer it.
    latest = takewhile(lambda message: message.role != "assistant", reversed(next_prompt))
    results = [message for message in latest if message.role == "tool"][::-1]
    by_id = {message.tool_call_id: message for message in results if message.tool_call_id}
    # Gemini sends no ids, and OpenLLMetry mixes up two kinds of id. The last results are then matched in order.
    in_order = results[-len(calls) :] if by_id.keys().isdisjoint(call.id for call in calls) else []
    for index, call in enumerate(calls):
        message = in_order[index] if index < len(in_order) else by_id.get(call.id or "")
        if message and call.result is None:
            call.result = message.result


def _with_named_arguments(call: ToolCall) -> ToolCall:
    match split_arguments(call.arguments):
        case ([], named):
            call.arguments = named
    return call
