"""Scores that travel inside a trace: OpenInference attributes and GenAI evaluation events."""

import hashlib
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

from evalog.formats.traces.content.messages import first_of, name_or_id
from evalog.formats.traces.conventions.step import flattened_list
from evalog.schemas.limits import MAX_NAME_LENGTH
from evalog.schemas.traces import Assessment, LogRecord, Span
from evalog.schemas.values import JsonObject, dumps

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_EVENT = "gen_ai.evaluation.result"
_LISTS = [(scope, noun) for scope in ("", "trace.", "session.") for noun in ("evaluation", "annotation")]
# A span with none of these has no scores among its attributes.
SCORE_KEYS = frozenset(f"{scope}{noun}s.0.{noun}.name" for scope, noun in _LISTS)


def read_scores(trace_id: str, spans: list[Span], logs: list[LogRecord]) -> list[Assessment]:
    """Returns the scores, oldest first. Each id is a hash of its score, so it is the same on every reading."""
    scores = {}
    for span_id, time_ns, name, value, rationale in _raw_scores(spans, logs):
        if (name := name_or_id(name)) and value is not None:
            identity = dumps([trace_id, span_id, time_ns, name, value])
            score_id = "a-" + hashlib.sha256(identity.encode()).hexdigest()[:32]
            time = _EPOCH + timedelta(microseconds=time_ns // 1000)
            scores[score_id] = Assessment(
                assessment_id=score_id,
                trace_id=trace_id,
                kind="score",
                name=name[:MAX_NAME_LENGTH],
                value=value,
                time=time,
                rationale=name_or_id(rationale),
                span_id=span_id or None,
            )
    return sorted(scores.values(), key=lambda score: score.time)


def _raw_scores(spans: list[Span], logs: list[LogRecord]) -> Iterator[tuple[str, int, Any, Any, Any]]:
    """Yields (span id, time, name, value, rationale) for each score in the spans and log records."""
    for span in spans:
        if not SCORE_KEYS.isdisjoint(span.attributes):
            for scope, noun in _LISTS:
                for fields in flattened_list(span.attributes, f"{scope}{noun}s."):
                    value = first_of(fields, (f"{noun}.score", f"{noun}.label"))
                    name, rationale = fields.get(f"{noun}.name"), fields.get(f"{noun}.explanation")
                    yield "" if scope else span.span_id, span.end_ns, name, value, rationale
        for event in span.events:
            if event["name"] == _EVENT:
                yield span.span_id, event["time_ns"] or span.end_ns, *_evaluation(event["attributes"])
    for log in logs:
        if log.event_name == _EVENT:
            yield log.span_id, log.time_ns, *_evaluation(log.attributes)


def _evaluation(attributes: JsonObject) -> tuple[Any, Any, Any]:
    value = first_of(attributes, ("gen_ai.evaluation.score.value", "gen_ai.evaluation.score.label"))
    return attributes.get("gen_ai.evaluation.name"), value, attributes.get("gen_ai.evaluation.explanation")
