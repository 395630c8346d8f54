"""Converts records and their sources between MLflow's form and evalog's.

The server and the importer both use it.
"""

from contextlib import suppress
from typing import TYPE_CHECKING, Any

from evalog.schemas.errors import InvalidInputError
from evalog.schemas.records import CONTENT_FIELDS
from evalog.schemas.traces import parse_trace_id
from evalog.schemas.values import JsonObject

if TYPE_CHECKING:
    from evalog.formats.redaction.redactor import Redactor

USER_TAG = "mlflow.user"
# If an MLflow source has details that evalog's source cannot hold, the whole of it is kept in this tag.
SOURCE_TAG = "mlflow.source"
# MLflow shows outputs that were never given as {}, and those given as None as None. To evalog both are no outputs,
# so this tag marks the second kind.
NONE_OUTPUTS_TAG = "mlflow.outputs"

# The source types that evalog shares with MLflow, each with evalog's name and keys. The first key is required.
_KINDS = {
    "HUMAN": ("human", ("user_name",)),
    "DOCUMENT": ("document", ("doc_uri", "content")),
    "TRACE": ("trace", ("trace_id",)),
}
_TYPES = (*_KINDS, "CODE", "UNSPECIFIED")


def to_mlflow_source(source: JsonObject) -> JsonObject:
    [(kind, data)] = source.items()
    if kind == "trace" and len(data["trace_id"]) == 32:
        data = {"trace_id": f"tr-{data['trace_id']}"}
    return {"source_type": kind.upper(), "source_data": data}


def _from_mlflow_source(source: Any) -> tuple[Any, JsonObject | None]:
    """Returns evalog's form of the source, and also the MLflow source if the conversion lost any of it.

    A source without `source_type` is in the Databricks form, which is the same as evalog's.
    """
    if not isinstance(source, dict) or "source_type" not in source:
        return source or None, None
    kind, data = str(source["source_type"]).upper(), source.get("source_data") or {}
    if kind not in _TYPES or not isinstance(data, dict):
        raise InvalidInputError(
            f"source needs a source_type among {', '.join(_TYPES)}, and an object as source_data"
        )
    if kind == "HUMAN" and not data:
        return None, None
    whole = {"source_type": kind, "source_data": data}
    name, keys = _KINDS.get(kind, ("", ("",)))
    kept = {key: data[key] for key in keys if isinstance(data.get(key), str)}
    if not (name and kept.get(keys[0])):
        return None, whole
    if kind == "TRACE":
        kept["trace_id"] = kept["trace_id"].removeprefix("tr-")
    ours = {name: kept}
    return ours, None if to_mlflow_source(ours) == whole else whole


def source_trace_id(row: Any) -> str | None:
    """The id of the trace that a record was made from, if it is one that evalog could have."""
    with suppress(InvalidInputError):
        match _from_mlflow_source(row.get("source") if isinstance(row, dict) else None)[0]:
            case {"trace": {"trace_id": str(trace_id)}}:
                return parse_trace_id(trace_id)
    return None


def from_mlflow_record(row: Any, redactor: "Redactor | None") -> JsonObject:
    """Converts a record, and drops unknown keys as MLflow does.

    MLflow's client turns traces into records before it sends them, so records from traces are redacted here.
    """
    if not isinstance(row, dict) or not isinstance(row.get("tags") or {}, dict):
        raise InvalidInputError("a record and its tags must be objects")
    record = {field: row[field] for field in CONTENT_FIELDS if field in row}
    source, whole = _from_mlflow_source(row.get("source"))
    from_trace = whole["source_type"] == "TRACE" if whole else isinstance(source, dict) and "trace" in source
    if redactor and from_trace:
        tags = record.get("tags") or {}
        record = redactor.value(record)
        if USER_TAG in tags:
            record["tags"][USER_TAG] = tags[USER_TAG]
        if whole:
            trace_id = {"trace_id": whole["source_data"]["trace_id"]} if source else {}
            whole["source_data"] = redactor.value(whole["source_data"]) | trace_id
    if whole:
        record["tags"] = {**(record.get("tags") or {}), SOURCE_TAG: whole}
    if record.get("outputs", {}) is None:
        record["tags"] = {**(record.get("tags") or {}), NONE_OUTPUTS_TAG: "None"}
    record["source"] = source
    return record
