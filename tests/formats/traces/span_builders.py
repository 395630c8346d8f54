"""Short ways to make spans, log records and traces."""

from evalog.formats.traces.conventions import read_step
from evalog.formats.traces.summary import summarize
from evalog.schemas.traces import LogRecord, Span

TRACE_ID = "ab" * 16


def span_id(number):
    return f"{number:016x}" if number else ""


def span(number, parent=0, attributes=None, **fields):
    """Spans start in the order of their numbers."""
    fields = {"name": f"span-{number}", "start_ns": number * 10**6, "end_ns": (number + 5) * 10**6} | fields
    return Span(TRACE_ID, span_id(number), span_id(parent), attributes=attributes or {}, **fields)


def event(name, attributes):
    return {"name": name, "time_ns": 0, "attributes": attributes}


def log(number, name, body=None, attributes=None, time_ns=0):
    return LogRecord(TRACE_ID, span_id(number), name, time_ns, body, attributes or {})


def model_of(span):
    return read_step(span).model()


def trace_of(*spans, logs=(), prices=None):
    """`prices` are by model."""
    stamped = {each.span_id: prices[model_of(each)] for each in spans if model_of(each) in (prices or {})}
    return summarize(TRACE_ID, list(spans), list(logs), stamped)


def chat(question=None, answer=None, tokens=None, model="m"):
    """The attributes of an OpenInference model call."""
    attributes = {"openinference.span.kind": "LLM", "llm.model_name": model}
    for side, role, text in (("input", "user", question), ("output", "assistant", answer)):
        if text:
            attributes[f"llm.{side}_messages.0.message.role"] = role
            attributes[f"llm.{side}_messages.0.message.content"] = text
    if tokens:
        attributes["llm.token_count.prompt"], attributes["llm.token_count.completion"] = tokens
    return attributes
