"""The names that a trace filter can use, for completion."""

from evalog.projections.clickhouse import Database
from evalog.projections.traces.search import trace_fields

# Keys are read from the newest traces only, so that the cost does not grow with the table.
_RECENT = "FROM traces WHERE listed AND experiment = {experiment:String} ORDER BY recency LIMIT 500"
_MOST_KEYS = 500


def _keys(columns: tuple[str, ...], source: str) -> str:
    named = ", ".join(f"arrayMap(key -> ('{name}', key), JSONExtractKeys({name}))" for name in columns)
    return f"SELECT DISTINCT arrayJoin(arrayConcat({named})) AS key FROM {source} ORDER BY key LIMIT {_MOST_KEYS}"


def field_names(database: Database, experiment: str) -> dict[str, str]:
    """Each name as a filter spells it, with its kind."""
    names: dict[str, str] = {name: field.kind for name, field in trace_fields().items()}
    of_traces = ("feedback", "expectations", "scores", "inputs", "outputs")
    spans = f"trace_parts WHERE kind = 'span' AND trace_id IN (SELECT trace_id {_RECENT})"
    for sql in (
        _keys(of_traces, f"(SELECT {', '.join(of_traces)} {_RECENT})"),
        _keys(("attributes", "resource"), spans),
    ):
        for ((field, key),) in database.query(sql, {"experiment": experiment}):
            if key and "`" not in key:
                plain = all(step.isidentifier() for step in key.split("."))
                whole = plain and (names[field] == "keyed" or "." not in key)
                names[f"{field}.{key}" if whole else f"{field}.`{key}`"] = "json"
    return names
