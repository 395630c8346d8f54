"""The span of one call of a traced function."""

import contextvars
import logging
from collections.abc import Callable
from typing import Any

from opentelemetry import context as otel_context
from opentelemetry import trace as otel

from evalog.schemas.values import JsonObject
from evalog.tracing.garbage import collector
from evalog.tracing.values import Pieces, call_attributes, value_attributes

_tracer = otel.get_tracer("evalog")
# The context is switched twice for each piece of a stream, so its variable is used directly where there is one.
_variable = getattr(otel_context.attach(otel_context.get_current()), "var", None)
_get_context = _variable.get if _variable else otel_context.get_current
_set_context = _variable.set if _variable else otel_context.attach

logger = logging.getLogger("evalog.tracing")


class Call:
    """Starts a span. The app's samplers and span processors may raise, but that never reaches the app.

    Each stretch of the function's own code runs between `enter` and `leave`. The span is current only then, so a
    suspended generator leaves its consumer's span alone. The rest of OpenTelemetry's context, such as baggage,
    passes in and out as it would without tracing.
    """

    def __init__(self, name: str, kind: str, read_inputs: Callable[[], JsonObject]) -> None:
        self._span: otel.Span = otel.INVALID_SPAN
        self._pieces = Pieces()
        self.is_recording = False
        try:
            self._span = _tracer.start_span(name)
            self.is_recording = self._span.is_recording()
            if self.is_recording:
                self._span.set_attributes(call_attributes(read_inputs(), kind))
        except Exception:
            logger.warning("A call of %s could not be traced", name, exc_info=True)
        # A call that the sampler left out is traced but not recorded, so that its children are left out too.
        self.is_traced = self._span.get_span_context().is_valid
        # The span that is current inside the function. A generator may be suspended in a span of its own.
        self._inner = self._span
        # The caller's context at the last step, and the function's own that was made from it.
        self._outer: Any = None
        self._entered: Any = None
        self._is_current = False
        self.yielded: Callable[[Any], object] = self._pieces.add if self.is_recording else lambda piece: None

    def enter(self) -> None:
        self._is_current = self.is_traced and not collector.is_running
        if self._is_current:
            if (outer := _get_context()) is not self._outer:
                self._outer, self._entered = outer, otel.set_span_in_context(self._inner, outer)
            _set_context(self._entered)

    def leave(self) -> None:
        if not self._is_current:
            return
        if (left := _get_context()) is self._entered:
            _set_context(self._outer)
        else:
            _set_context(otel.set_span_in_context(otel.get_current_span(self._outer), left))
            self._inner, self._outer = otel.get_current_span(left), None

    def returned(self, value: Any) -> None:
        """Ends the span. Its output is what the call yielded or, if it yielded nothing, this value."""
        if self.is_recording and not self._pieces:
            self._end(lambda: self._span.set_attributes(value_attributes("output", value)))
        self.end()

    def raised(self, error: BaseException) -> None:
        """Ends the span. As in OpenTelemetry, being closed, cancelled or interrupted is not an error."""
        if isinstance(error, Exception):
            self._end(lambda: self._record(error))
        self.end()

    def end(self) -> None:
        self._end(lambda: None)

    def _record(self, error: Exception) -> None:
        # The status is set first without the message, because making the message may fail.
        self._span.set_status(otel.StatusCode.ERROR)
        self._span.set_status(otel.StatusCode.ERROR, f"{type(error).__name__}: {error}")
        self._span.record_exception(error)

    def _end(self, record_outcome: Callable[[], None]) -> None:
        if not self.is_recording:
            return
        self.is_recording = False
        try:
            try:
                if self._pieces:
                    self._span.set_attributes(self._pieces.attributes())
                record_outcome()
            finally:
                if collector.is_running:  # The app's span processors may set variables.
                    contextvars.copy_context().run(self._span.end)
                else:
                    self._span.end()
        except Exception:
            logger.warning("The outcome of a traced call could not be recorded", exc_info=True)
