"""One reader for each convention. `read_step` picks the reader that a span needs.

A convention is the set of attribute names in which a tracing library records prompts, replies, tokens and so
on.
"""

from collections.abc import Sequence

from evalog.formats.traces.conventions.adk import AdkStep
from evalog.formats.traces.conventions.genai import GenAiStep, with_logs
from evalog.formats.traces.conventions.langfuse import LangfuseStep
from evalog.formats.traces.conventions.mlflow import MlflowStep
from evalog.formats.traces.conventions.openinference import OpenInferenceStep
from evalog.formats.traces.conventions.openllmetry import OpenLlmetryStep
from evalog.formats.traces.conventions.step import Step
from evalog.formats.traces.conventions.vercel import VercelStep
from evalog.schemas.traces import LogRecord, Span

_READERS = (OpenInferenceStep, MlflowStep, LangfuseStep, VercelStep, OpenLlmetryStep, AdkStep)
_MARKERS = [(marker, reader) for reader in _READERS for marker in reader.markers]
# Some libraries have no attribute for the kind of a span. The weak markers, tried last, identify those.
_MARKERS += [(marker, reader) for reader in _READERS for marker in reader.weak_markers]

# An app can set these on a span of any convention.
SESSION_KEYS = tuple(key for reader in (GenAiStep, *_READERS) for key in vars(reader).get("session_keys", ()))
USER_KEYS = tuple(key for reader in (GenAiStep, *_READERS) for key in vars(reader).get("user_keys", ()))


def read_step(span: Span, logs: Sequence[LogRecord] = ()) -> Step:
    """Wraps a span in the reader for its convention. `logs` are the span's own log records, oldest first."""
    if logs:
        span = with_logs(span, logs)
    attributes = span.attributes
    for marker, reader in _MARKERS:
        if marker in attributes:
            return reader(span, attributes, reader.kind_of(span))
    return GenAiStep(span, attributes, GenAiStep.kind_of(span))
