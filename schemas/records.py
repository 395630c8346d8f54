"""Dataset records: as users give them, and as they read back."""

import unicodedata
from collections.abc import Callable
from datetime import datetime
from typing import Any

import msgspec
from msgspec import UNSET, UnsetType

from evalog.schemas.errors import EvalogError, InvalidInputError
from evalog.schemas.limits import MAX_NAME_LENGTH
from evalog.schemas.values import JsonObject, loads

CONTENT_FIELDS = ("inputs", "expectations", "outputs", "tags")
LINEAGE_FIELDS = ("create_time", "created_by", "last_update_time", "last_updated_by")
RESERVED_EXPECTATIONS = ("expected_response", "expected_facts", "guidelines", "expected_retrieved_context")


class Record(msgspec.Struct, gc=False):
    """One record at one version. `outputs` is None when the record has none."""

    dataset_record_id: str
    inputs: JsonObject
    expectations: JsonObject
    outputs: Any
    tags: JsonObject
    source: JsonObject
    create_time: datetime
    created_by: str
    last_update_time: datetime
    last_updated_by: str


class RecordInput(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    """A record to write. Lineage is accepted and ignored, so that what was read can be written back."""

    inputs: JsonObject | None = None
    expectations: JsonObject | None = None
    outputs: Any | UnsetType = UNSET
    tags: JsonObject | None = None
    source: JsonObject | None = None
    dataset_record_id: str | None = None
    create_time: Any = None
    created_by: Any = None
    last_update_time: Any = None
    last_updated_by: Any = None


def parse_record(row: Any) -> RecordInput:
    """Checks a whole record given as a dict. The error's `details["field"]` is the path of the fault."""
    try:
        record = msgspec.convert(row, RecordInput)
    except msgspec.ValidationError as error:
        raise shape_error(error) from None
    check_record(record)
    return record


def shape_error(error: msgspec.ValidationError) -> InvalidInputError:
    cause, _, path = str(error).partition(" - at `$.")
    if field := path.rstrip("`"):
        return InvalidInputError(f"{field}: {cause.replace(' | null', '')}", field=field)
    return InvalidInputError(
        f"{cause}; a record is an object of inputs, expectations, outputs, tags, source and dataset_record_id"
    )


def check_record(record: RecordInput, *, partial: bool = False) -> None:
    """Checks what types alone cannot. A `partial` record edits the one its id names, so needs no inputs."""
    if record.inputs is None and not partial:
        raise InvalidInputError("inputs is required", field="inputs")
    if record.dataset_record_id is not None and not 0 < len(record.dataset_record_id) <= MAX_NAME_LENGTH:
        raise InvalidInputError(
            f"dataset_record_id must have 1 to {MAX_NAME_LENGTH} characters", field="dataset_record_id"
        )
    if record.expectations:
        for name, value in record.expectations.items():
            if name in _EXPECTATION_SHAPES:
                check_expectation(name, value)
    if record.source is not None:
        _check_source(record.source)


def check_expectation(name: str, value: Any) -> None:
    """Checks the shape of a reserved expectation. Null is allowed, and means that it is not known yet."""
    if value is not None and name in _EXPECTATION_SHAPES:
        fits, shape = _EXPECTATION_SHAPES[name]
        if not fits(value):
            raise InvalidInputError(f"expectations.{name} must be {shape}", field=f"expectations.{name}")


def check_not_blank(name: str, value: Any) -> None:
    """Refuses an expectation that a person left blank, since every answer would be judged against it."""
    if _is_blank(value) and (value or (name, value) == ("expected_response", "")):
        raise InvalidInputError(
            f"expectations.{name} is blank; write it, or leave it out", field=f"expectations.{name}"
        )


def _is_blank(value: Any) -> bool:
    """Whether the value is text with nothing to see in it, or a list of only such texts."""
    if isinstance(value, list):
        return all(isinstance(item, str) and _is_blank(item) for item in value)
    return isinstance(value, str) and all(
        each.isspace() or unicodedata.category(each) == "Cf" for each in value
    )


def _is_texts(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


def _is_guidelines(value: Any) -> bool:
    groups = value.values() if isinstance(value, dict) else [value]
    return all(isinstance(group, str) or _is_texts(group) for group in groups)


def _is_documents(value: Any) -> bool:
    return isinstance(value, list) and all(
        isinstance(item, dict) and isinstance(item.get("doc_uri"), str) for item in value
    )


_EXPECTATION_SHAPES: dict[str, tuple[Callable[[Any], bool], str]] = {
    "expected_response": (lambda value: not isinstance(value, list), "one answer, not a list"),
    "expected_facts": (_is_texts, "a list of strings"),
    "guidelines": (_is_guidelines, "a string, a list of strings, or an object of those"),
    "expected_retrieved_context": (_is_documents, 'a list of objects like {"doc_uri": "…"}'),
}

# For each kind of source, its required key and all the keys that it may have.
_SOURCE_KEYS = {
    "human": ("user_name", {"user_name"}),
    "document": ("doc_uri", {"doc_uri", "content"}),
    "trace": ("trace_id", {"trace_id"}),
}


def _check_source(source: JsonObject) -> None:
    if len(source) == 1:
        [(kind, details)] = source.items()
        if kind in _SOURCE_KEYS and isinstance(details, dict):
            required, allowed = _SOURCE_KEYS[kind]
            texts = all(isinstance(value, str | None) for value in details.values())
            if details.get(required) and details.keys() <= allowed and texts:
                return
    raise InvalidInputError(
        'source must be exactly one of {"human": {"user_name": …}}, '
        '{"document": {"doc_uri": …, "content": …}} and {"trace": {"trace_id": …}}',
        field="source",
    )


def source_trace_id(source: str) -> str:
    """The id of the trace that a source, given as JSON text, names. It is empty if the source names none."""
    named: str = loads(source or "{}").get("trace", {}).get("trace_id", "")
    return named.removeprefix("tr-").lower()


def in_record(index: int, error: EvalogError) -> EvalogError:
    """The same error, naming the record of a batch that it is about. `index` counts from 0."""
    return type(error)(
        f"record {index + 1}: {error}", **{**error.details, "index": index, "cause": str(error)}
    )


def flatten(record: Record | None) -> JsonObject:
    """Each top-level value under a name such as "inputs.question"."""
    if record is None:
        return {}
    objects = {"inputs": record.inputs, "expectations": record.expectations, "tags": record.tags}
    values = {f"{field}.{key}": value for field, keys in objects.items() for key, value in keys.items()}
    return values if record.outputs is None else values | {"outputs": record.outputs}
