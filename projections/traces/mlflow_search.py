"""Finding traces by MLflow's names for their fields, with our own filter parser and compiler."""

from collections.abc import Sequence

from evalog.projections.filters.sql import Compiler, FilterField, Operand, Sql
from evalog.projections.filters.syntax import FilterTest, split_path
from evalog.projections.storage.clickhouse import Database
from evalog.projections.traces.search import trace_fields
from evalog.projections.visibility import Visibility
from evalog.schemas.errors import InvalidInputError

_ANNOTATIONS = "FROM trace_parts WHERE kind = 'annotation'"
_MADE_OR_LINKED = f"""trace_id IN (SELECT trace_id FROM (
    SELECT trace_id, run_id FROM traces UNION ALL
    SELECT trace_id, arrayJoin(JSONExtract(details, 'linked_runs', 'Array(String)')) AS run_id {_ANNOTATIONS})
    WHERE $condition)"""


def _annotated(name: str) -> FilterField:
    """A field for the tags or the metadata, which are spread over all of a trace's annotations.

    Their JSON objects are joined newest first, because ClickHouse reads the first of two equal keys.
    """
    objects = f"arrayReverseSort(groupArray((log_offset, JSONExtractRaw(details, '{name}'))))"
    members = f"arrayStringConcat(arrayMap(each -> substring(each.2, 2, length(each.2) - 2), {objects}), ',')"
    joined = f"""SELECT trace_id, concat('{{', {members}, '}}') AS joined
                 {_ANNOTATIONS} AND JSONHas(details, '{name}') GROUP BY trace_id"""
    return FilterField("joined", "keyed", f"trace_id IN (SELECT trace_id FROM ({joined}) WHERE $condition)")


def _fields() -> dict[str, FilterField]:
    ours = trace_fields()
    start = ours["start_time"]._replace(kind="number")
    attributes = {
        **dict.fromkeys(("timestamp", "timestamp_ms"), start),
        **dict.fromkeys(("execution_time", "execution_time_ms"), FilterField("floor(latency_ms)", "number")),
        **dict.fromkeys(("status", "state"), ours["status"]),
        "end_time_ms": FilterField(f"{start.sql} + floor(latency_ms)", "number"),
        "name": ours["name"],
        "text": ours["text"],
        "request_id": FilterField("concat('tr-', trace_id)", "text"),
        "run_id": FilterField("run_id", "text", _MADE_OR_LINKED),
    }
    judgements = "replaceRegexpOne(concat(left(feedback, -1), ',', substring(scores, 2)), '^\\\\{,', '{')"
    return {
        **{
            prefix + name: field
            for prefix in ("", "trace.", "attribute.", "attributes.")
            for name, field in attributes.items()
        },
        **dict.fromkeys(("tag", "tags"), _annotated("tags")),
        **dict.fromkeys(("metadata", "request_metadata"), _annotated("metadata")),
        **dict.fromkeys(("tag.mlflow.traceName", "tags.mlflow.traceName"), ours["name"]),
        "feedback": FilterField(f"if(scores = '{{}}', feedback, {judgements})", "keyed"),
        "expectation": ours["expectations"],
        "span.name": ours["span.name"],
        "span.type": FilterField(
            "JSONExtractString(attributes, 'mlflow.spanType')", "text", ours["attributes"].within
        ),
        "span.status": ours["span.status"],
    }


_FIELDS = _fields()


class _QuotingCompiler(Compiler):
    """MLflow's filters put every value in quotes, so '5' and 'true' match a number and a boolean too."""

    def _json_test(self, operand: Operand, test: FilterTest) -> str:
        if test.operator == "=" and isinstance(test.value, str):
            return self._text_test(operand.as_text(), "=", test.value)
        return super()._json_test(operand, test)


def find_trace_ids(
    database: Database,
    visibility: Visibility,
    experiments: Sequence[str] | None,
    filter: str,
    order: Sequence[tuple[str, bool]],
    offset: int,
    limit: int,
) -> list[str]:
    """Returns a page of ids. `order` lists (field, is descending), and traces that tie come newest first."""
    sql = Sql()
    compiler = _QuotingCompiler(_FIELDS, sql)
    terms = ["listed", visibility.of_traces(sql), compiler.condition(filter)]
    if experiments is not None:
        terms.append(f"experiment IN {sql.bind(list(experiments), 'Array(String)')}")
    keys = []
    for name, descending in order:
        operand = compiler.operand(split_path(name))
        if operand.is_json or operand.field.items or operand.field.within != "$condition":
            raise InvalidInputError(f"traces cannot be ordered by {name}")
        # Sorting by nanoseconds also orders the traces that began in the same millisecond.
        key = "-recency" if operand.field == _FIELDS["timestamp"] else operand.sql
        keys.append(f"{key} {'DESC' if descending else 'ASC'}")
    rows = database.query(
        f"""SELECT trace_id FROM traces FINAL WHERE {" AND ".join(terms)}
            ORDER BY {", ".join([*keys, "recency", "trace_id"])} LIMIT {limit} OFFSET {offset}""",
        sql.parameters,
    )
    return [trace_id for (trace_id,) in rows]
