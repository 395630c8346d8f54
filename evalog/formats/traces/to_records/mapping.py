"""Turns a trace into a dataset record, as a `RecordMapping` says."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from evalog.formats.traces.content.json_text import as_text, is_too_deep
from evalog.formats.traces.exchange import answer_of
from evalog.formats.traces.to_records.default_inputs import default_inputs
from evalog.formats.traces.to_records.references import (
    REFERENCE,
    UnmappableTrace,
    find_step,
    parse_reference,
    resolve,
)
from evalog.schemas.errors import InvalidInputError
from evalog.schemas.records import RecordInput, check_expectation, check_record
from evalog.schemas.splits import SESSION_TAG
from evalog.schemas.traces import RecordMapping, Trace
from evalog.schemas.values import JsonObject, check_value, dumps

__all__ = ["UnmappableTrace", "check_mapping", "map_trace", "resolve"]


def check_mapping(mapping: RecordMapping) -> None:
    """Raises InvalidInputError for a mapping that could fit no trace."""
    if mapping.inputs == {}:
        raise InvalidInputError("inputs must name at least one value; leave it out for the default inputs")
    for name in ("inputs", "expectations", "tags"):
        template = getattr(mapping, name)
        check_value(template, name)
        _fill(template, parse_reference)
    for name, template in mapping.expectations.items():
        if not REFERENCE.search(dumps(template)):
            check_expectation(name, template)


def map_trace(trace: Trace, mapping: RecordMapping) -> RecordInput:
    """Raises UnmappableTrace if an input is missing. A missing expectation or tag is left out."""

    def look_up(reference: str) -> Any:
        return resolve(reference, trace, mapping.span)

    record = RecordInput(
        inputs=default_inputs(trace, mapping.span)
        if mapping.inputs is None
        else _fill(mapping.inputs, look_up),
        expectations=map_expectations(trace, mapping),
        tags=_session_tag(trace) | _fill_present(mapping.tags, look_up),
        source={"trace": {"trace_id": trace.trace_id}},
    )
    if (outputs := _outputs(trace, mapping.span)) is not None:
        record.outputs = outputs
    if any(map(is_too_deep, (record.inputs, record.expectations, record.tags, outputs))):
        raise UnmappableTrace("a value is nested too deeply for a record")
    try:
        check_record(record)
    except InvalidInputError as error:
        raise UnmappableTrace(str(error)) from None
    return record


def _session_tag(trace: Trace) -> JsonObject:
    """The tag by which a record remembers its conversation, so that all its turns get one split."""
    return {SESSION_TAG: trace.session_id} if trace.session_id else {}


def map_expectations(trace: Trace, mapping: RecordMapping) -> JsonObject:
    return _fill_present(mapping.expectations, lambda reference: resolve(reference, trace, mapping.span))


def _outputs(trace: Trace, span: str | None) -> Any:
    """The answer as text, or else whatever was returned."""
    if span is None:
        return trace.answer or trace.outputs
    try:
        step = find_step(trace, span)
    except UnmappableTrace:
        return None
    outputs = step.outputs()
    return answer_of(step, outputs) or outputs


def _fill_present(templates: JsonObject, look_up: Callable[[str], Any]) -> JsonObject:
    filled = {}
    for key, template in templates.items():
        with suppress(UnmappableTrace):
            filled[key] = _fill(template, look_up)
    return filled


def _fill(template: Any, look_up: Callable[[str], Any]) -> Any:
    """Replaces the references in a template.

    A lone reference keeps its value's type; one inside text becomes text.
    """
    match template:
        case str() if REFERENCE.fullmatch(template):
            return look_up(template)
        case str():
            return REFERENCE.sub(lambda match: as_text(look_up(match[0])), template)
        case dict():
            return {key: _fill(value, look_up) for key, value in template.items()}
        case list():
            return [_fill(value, look_up) for value in template]
    return template
