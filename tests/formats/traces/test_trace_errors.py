"""Which failed spans make a trace an error."""

import pytest

from tests.formats.traces.span_builders import chat, event, span, trace_of

FAILED = {"status_code": 2, "status_message": "boom"}


def tool(arguments):
    return {"openinference.span.kind": "TOOL", "tool.name": "find", "input.value": arguments}


def raised(kind):
    return {"status_code": 2, "events": [event("exception", {"exception.type": kind})]}


@pytest.mark.parametrize(
    ("attributes", "fields", "is_error"),
    [
        ({}, raised("langgraph.errors.GraphInterrupt"), False),
        ({}, raised("NodeInterrupt"), False),
        ({}, raised("langgraph.errors.ParentCommand"), False),
        ({}, raised("pydantic_ai.exceptions.ApprovalRequired"), False),
        ({}, {"status_code": 2, "status_message": "GraphInterrupt((Interrupt(value='ok?'),))"}, False),
        ({"langfuse.observation.level": "ERROR"}, {"status_message": "(Interrupt(value='ok?'),)"}, False),
        ({"langfuse.observation.level": "ERROR"}, {}, True),
        ({}, raised("KeyboardInterrupt"), True),
        ({}, raised("GraphInterruptedByOutage"), True),
        ({}, {"status_code": 2, "status_message": "ValueError: expected a GraphInterrupt"}, True),
    ],
)
def test_a_pause_is_no_error(attributes, fields, is_error):
    assert trace_of(span(1), span(2, 1, attributes, **fields)).error == is_error
    assert trace_of(span(1, 0, attributes, **fields)).error == is_error


RECOVERED = {
    "the same call": [
        span(10, 1, chat("Q"), **FAILED),
        span(20, 1, chat("Q"), **FAILED),
        span(30, 1, chat("Q")),
    ],
    "another model": [span(10, 1, chat("Q"), **FAILED), span(20, 1, chat("Q", "A", model="other"))],
    "no recorded prompt": [span(10, 1, chat(), **FAILED), span(20, 1, chat("Q", "A"))],
    "an HTTP request": [span(10, 1, name="POST", **FAILED), span(20, 1, name="POST")],
    "spans around each attempt": [
        *(span(10, 1, end_ns=18 * 10**6, **FAILED), span(11, 10, chat("Q"), **FAILED)),
        *(span(20, 1), span(21, 20, chat("Q", "A"))),
    ],
    "a failure inside the attempt": [
        span(10, 1, name="n", **FAILED),
        span(11, 10, **FAILED),
        span(20, 1, name="n"),
    ],
    "corrected arguments": [span(10, 1, tool("a"), **FAILED), span(20, 1, chat("Q")), span(30, 1, tool("b"))],
}
STANDING = {
    "no retry": [span(10, 1, tool("a"), **FAILED), span(20, 1, chat("Q", "Sorry."))],
    "every attempt failed": [span(10, 1, chat("Q"), **FAILED), span(20, 1, chat("Q"), **FAILED)],
    "the success came first": [span(10, 1, chat("Q", "A")), span(20, 1, chat("Q"), **FAILED)],
    "another prompt": [span(10, 1, chat("Q"), **FAILED), span(20, 1, chat("Other", "A"))],
    "other arguments": [span(10, 1, tool("a"), **FAILED), span(20, 1, tool("b"))],
    "side by side": [span(10, 1, name="POST", **FAILED), span(11, 1, name="POST")],
    "another address": [
        span(10, 1, {"url.full": "/a"}, name="GET", **FAILED),
        span(20, 1, {"url.full": "/b"}, name="GET"),
    ],
    "a failure after the retry": [
        *(span(10, 1, end_ns=10**8, **FAILED), span(11, 10, chat("Q"), **FAILED)),
        span(20, 10, chat("Q", "A")),
    ],
}


@pytest.mark.parametrize("case", RECOVERED)
def test_an_attempt_that_was_retried_successfully_is_no_error(case):
    trace = trace_of(span(1), *RECOVERED[case])
    assert (trace.error, trace.error_message) == (False, None)
    assert trace_of(span(1, **FAILED), *RECOVERED[case]).error


@pytest.mark.parametrize("case", STANDING)
def test_other_failures_stand(case):
    trace = trace_of(span(1), *STANDING[case])
    assert (trace.error, trace.error_message) == (True, "boom")


def test_the_message_is_of_the_failure_that_stands():
    lasting = span(40, 1, status_code=2, status_message="lasting")
    assert trace_of(span(1), *RECOVERED["the same call"], lasting).error_message == "lasting"
