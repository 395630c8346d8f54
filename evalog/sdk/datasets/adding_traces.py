"""Adding chosen traces to a dataset."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TypedDict

from evalog.schemas.api.adding_traces import TraceAddition
from evalog.schemas.api.datasets import Version
from evalog.schemas.errors import InvalidInputError, NotFoundError
from evalog.schemas.records import in_record
from evalog.schemas.sequences import listed
from evalog.schemas.traces import Trace, parse_trace_id
from evalog.schemas.values import JsonObject

ChosenTraces = str | Trace | Iterable[Trace | str]


class TraceOptions(TypedDict, total=False):
    """How chosen traces become records."""

    # As for a capture rule.
    mapping: JsonObject | None
    # Regular expressions to redact, on top of the built-in ones.
    redact_patterns: Sequence[str]
    # Your own expectations, by trace id. They are kept as you give them, unless `redact_typed` is true.
    expectations: Mapping[str, JsonObject]
    redact_typed: bool
    # False keeps the expectations that are logged on the traces as they are, too.
    redact_logged: bool


class VersionFromTraces(Version, kw_only=True):
    """The version that adding traces made, and what became of each trace."""

    traces: list[TraceAddition]

    @property
    def left_out(self) -> list[TraceAddition]:
        return [each for each in self.traces if each.is_left_out]


def traces_request(traces: ChosenTraces, options: Mapping[str, object]) -> JsonObject:
    fields: JsonObject = {name: value for name, value in options.items() if value is not None}
    ids = [
        parse_trace_id(trace.trace_id if isinstance(trace, Trace) else str(trace)) for trace in listed(traces)
    ]
    typed = {parse_trace_id(trace_id): each for trace_id, each in fields.pop("expectations", {}).items()}
    if unknown := typed.keys() - set(ids):
        raise InvalidInputError(
            f"there are expectations for the trace {min(unknown)}, which is not among the traces"
        )
    return fields | {
        "traces": [{"trace_id": each, "expectations": typed.get(each, {})} for each in ids],
        "redact_patterns": listed(fields.get("redact_patterns")),
    }


def require_a_record(outcomes: list[TraceAddition]) -> None:
    """Raises the first trace's error if none of the traces makes a record."""
    if outcomes and all(each.result in ("unmappable", "missing") for each in outcomes):
        error = NotFoundError if outcomes[0].result == "missing" else InvalidInputError
        raise in_record(0, error(outcomes[0].reason))
