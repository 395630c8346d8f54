"""`Step`, the base class of every convention's reader, and helpers for reading attributes."""

from collections.abc import Iterable
from typing import Any, ClassVar, Literal

import msgspec

from evalog.formats.traces.content.messages import (
    ChatMessage,
    first_of,
    name_or_id,
    read_prompt,
    read_reply,
    unwrap_result,
)
from evalog.formats.traces.content.payloads import documents_in, finite_number
from evalog.formats.traces.content.streams import joined
from evalog.formats.traces.conventions.status import status_of
from evalog.schemas.traces import Document, Span, ToolCall
from evalog.schemas.values import JsonObject

# "app" is everything else: chains, agents, the app's functions, and spans that are not about LLMs.
StepKind = Literal["model", "embedding", "tool", "retriever", "app"]
# Input and output tokens.
Usage = tuple[int | None, int | None]

MAX_TOKENS = 2**32 - 1
NO_USAGE: Usage = (None, None)


class Step(msgspec.Struct, gc=False):
    """One step of an app's work, such as a model call: a span, with methods that read it whichever library sent it.

    Each convention has a subclass that knows its attribute names. Nothing is decoded until a method asks for
    it. An attribute may hold any JSON value, whatever the convention says, and no method raises on one.
    """

    span: Span
    attributes: JsonObject
    kind: StepKind

    # Attributes that show a span to be of this convention. The weak ones count only if no other marker matches.
    markers: ClassVar[tuple[str, ...]] = ()
    weak_markers: ClassVar[tuple[str, ...]] = ()
    session_keys: ClassVar[tuple[str, ...]] = ()
    user_keys: ClassVar[tuple[str, ...]] = ()

    def attribute(self, key: str) -> Any:
        """An attribute as the app set it."""
        return self.attributes.get(key)

    def inputs(self) -> Any:
        return None

    def outputs(self) -> Any:
        return None

    def prompt(self) -> list[ChatMessage]:
        return read_prompt(self.inputs())

    def reply(self) -> list[ChatMessage]:
        return read_reply(self.outputs())

    def model(self) -> str | None:
        """The model that answered, or else the one that was asked for."""
        return None

    def reply_field(self, *keys: str) -> Any:
        """A field of the provider's whole reply, if the span holds that."""
        return field_of(joined(self.outputs()), *keys)

    def request_model(self) -> str | None:
        return None

    def usage(self) -> Usage:
        return NO_USAGE

    def cost(self) -> float | None:
        return None

    def documents(self) -> list[Document]:
        return documents_in(self.outputs())

    def requested_tools(self) -> list[ToolCall]:
        """The calls that a model asked for."""
        return [call for message in self.reply() for call in message.tool_calls]

    def tool_name(self) -> str:
        return self.span.name

    def tool_call_id(self) -> str | None:
        return None

    def tool_call(self) -> ToolCall:
        """The call that a tool's span carried out."""
        return ToolCall(
            name=self.tool_name(),
            arguments=self.inputs(),
            result=unwrap_result(self.outputs()),
            id=self.tool_call_id(),
        )

    def does_own_calls(self) -> bool:
        """Whether this is a tool or an agent, so that a model call below it is not the same as one above it."""
        return (
            self.kind == "tool"
            or self.attributes.get("gen_ai.operation.name") == "invoke_agent"
            or self.attributes.get("openinference.span.kind") == "AGENT"
            or self.span.name.startswith("agent_run [")
        )

    def failed(self) -> bool:
        return status_of(self.span) == "error"

    def error_message(self) -> str | None:
        if self.span.status_message:
            return self.span.status_message
        for event in reversed(self.span.events):
            if event["name"] == "exception":
                return name_or_id(first_of(event["attributes"], ("exception.message", "exception.type")))
        return name_or_id(self.attributes.get("error.type"))


def token_count(value: Any) -> int | None:
    """Reads a count of tokens from a number or from digits. Returns None for a value that cannot be one."""
    if type(value) is not int:
        is_whole = type(value) is float and value.is_integer()
        if not (is_whole or (type(value) is str and len(value) <= 10 and value.isdecimal())):
            return None
        value = int(value)
    return value if 0 <= value <= MAX_TOKENS else None


def usage_in(counts: Any) -> Usage:
    """Reads a provider's usage object."""
    if type(counts) is not dict:
        return NO_USAGE
    return (
        token_count(first_of(counts, ("input_tokens", "prompt_tokens", "promptTokens", "inputTokens"))),
        token_count(
            first_of(counts, ("output_tokens", "completion_tokens", "completionTokens", "outputTokens"))
        ),
    )


def reported_cost(total: Any, parts: Iterable[Any] = ()) -> float | None:
    """A reported cost: its total, or else the sum of its parts."""
    if (cost := finite_number(total)) is None:
        known = [number for part in parts if (number := finite_number(part)) is not None]
        cost = finite_number(sum(known)) if known else None
    return cost if cost is not None and cost >= 0 else None


def field_of(value: Any, *keys: str) -> Any:
    return first_of(value, keys) if type(value) is dict else None


def flattened_list(attributes: JsonObject, prefix: str) -> list[JsonObject]:
    """The list that was flattened into PREFIX0.key, PREFIX1.key…, in numeric order. It may have gaps."""
    items: dict[int, JsonObject] = {}
    for key in attributes:
        if key.startswith(prefix):
            index, _, rest = key.removeprefix(prefix).partition(".")
            if index.isdecimal() and len(index) < 10:
                items.setdefault(int(index), {})[rest] = attributes[key]
    return [items[index] for index in sorted(items)]
