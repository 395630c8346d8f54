"""How a span ended. Some frameworks pause by raising an exception, which instrumentation records as an error."""

import re
from typing import Literal

from evalog.schemas.traces import STATUS_ERROR, Span

SpanStatus = Literal["ok", "error", "paused"]

# LangGraph, pydantic-ai, LlamaIndex and Strands raise these to wait for a person.
_PAUSES = (
    r"(?:Graph|Node)Interrupt|ApprovalRequired|CallDeferred|WaitingForEvent|strands[\w.]*\.InterruptException"
)
# LangGraph raises this to hand the work to a parent graph.
_HANDOVER = "ParentCommand"
# It matches the name of the exception's class, its repr, or the text that LangGraph's exceptions have.
_NO_FAILURE = re.compile(
    rf"(?:\w+\.)*(?:(?P<pause>{_PAUSES})|{_HANDOVER})(?:$|[:(])|(?P<text>[(\[]Interrupt\(value=)"
)
_DESCRIPTIONS = ("error.type", "langfuse.observation.status_message")


def status_of(span: Span) -> SpanStatus:
    attributes = span.attributes
    if span.status_code != STATUS_ERROR and attributes.get("langfuse.observation.level") != "ERROR":
        return "ok"
    # Only the last exception can be the one that ended the span.
    raised = [
        event["attributes"].get("exception.type") for event in span.events if event["name"] == "exception"
    ]
    for text in (*raised[-1:], span.status_message, *map(attributes.get, _DESCRIPTIONS)):
        if type(text) is str and (match := _NO_FAILURE.match(text)):
            return "paused" if match.lastgroup else "ok"
    return "error"
