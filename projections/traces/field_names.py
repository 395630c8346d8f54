"""The names that a trace filter can use, for auto-completion."""

from evalog.projections.filters.sql import Sql
from evalog.projections.storage.clickhouse import Database
from evalog.projections.traces.search import trace_fields
from evalog.projections.visibility import Visibility

# Keys are read from the newest traces only, so that the cost does not grow with the table.
_RECENT_TRACES = 500
_MOST_KEYS = 500


def _keys(columns: tuple[str, ...], source: str) -> str:
    named = ", ".join(f"arrayMap(key -> ('{name}', key), JSONExtractKeys({name}))" for name in columns)
    return f"SELECT DISTINCT arrayJoin(arrayConcat({named})) AS key FROM {source} ORDER BY key LIMIT {_MOST_KEYS}"


def field_names(database: Database, experiment: str, visibility: Visibility) -> dict[str, str]:
    """Maps each name, spelled as in a filter, to the kind of value that it has."""
    names: dict[str, str] = {name: field.kind for name, field in trace_fields().items()}
    sql = Sql(experiment=experiment)
    recent = f"""FROM traces WHERE listed AND experiment = {{experiment:String}} AND {visibility.of_traces(sql)}
                 ORDER BY recency LIMIT {_RECENT_TRACES}"""
    of_traces = ("feedback", "expectations", "scores", "reviews", "inputs", "outputs")
    spans = f"trace_parts WHERE kind = 'span' AND trace_id IN (SELECT trace_id {recent})"
    for statement in (
        _keys(of_traces, f"(SELECT {', '.join(of_traces)} {recent})"),
        _keys(("attributes", "resource"), spans),
    ):
        for ((field, key),) in database.query(statement, sql.parameters):
            if key and "`" not in key:
                plain = all(step.isidentifier() for step in key.split("."))
                whole = plain and (names[field] == "keyed" or "." not in key)
                names[f"{field}.{key}" if whole else f"{field}.`{key}`"] = "json"
    return names
