"""Calling the app under evaluation, with a trace for each call."""

from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import suppress
from typing import Any

from evalog.evaluation.scorers.scorer_run import Prediction
from evalog.formats.traces.summary import summarize
from evalog.schemas.traces import Span, Trace
from evalog.schemas.values import JsonObject
from evalog.sdk.runs.recorder import RunRecorder
from evalog.tracing.span_collection import root_span
from evalog.tracing.values import call_attributes, value_attributes
from evalog.user_code.awaiting import resolve


async def _collect(parts: AsyncIterator[Any]) -> Iterator[Any]:
    return iter([part async for part in parts])


def _whole(outputs: Any) -> Any:
    """Reads a streamed answer to its end, since a generator does its work only as it is read."""
    if isinstance(outputs, AsyncIterator):
        outputs = resolve(_collect(outputs))
    if not isinstance(outputs, Iterator):
        return outputs
    pieces = list(outputs)
    return "".join(pieces) if all(isinstance(piece, str) for piece in pieces) else pieces


class TracedApp:
    """Calls the app inside a trace, and returns its outputs with that trace.

    Without `summarized`, the returned trace has only its id, which saves reading the spans.
    """

    def __init__(self, app: Callable[..., Any], recorder: RunRecorder, *, summarized: bool) -> None:
        self._app = app
        self._name = str(getattr(app, "__name__", type(app).__name__))
        self._recorder = recorder
        self._summarized = summarized

    def __call__(self, inputs: JsonObject) -> Prediction:
        spans: list[Span] = []
        try:
            with root_span(self._name, self._recorder.run_id, call_attributes(inputs), spans) as root:
                outputs = _whole(resolve(self._app(**inputs)))
                root.set_attributes(value_attributes("output", outputs))
        except BaseException as error:
            with suppress(AttributeError, IndexError):
                vars(error)["trace_id"] = spans[0].trace_id
            raise
        finally:
            self._recorder.add_spans(spans)
        if not spans:  # OTEL_SDK_DISABLED is set.
            return outputs, None
        trace_id = spans[0].trace_id
        return outputs, summarize(trace_id, spans, [], {}) if self._summarized else Trace(trace_id=trace_id)
