"""`evalog metric`: a metric over time."""

from typing import Any

import click

import evalog
from evalog.cli.common.options import as_json, option, trace_selection
from evalog.cli.common.output import fields, print_list
from evalog.schemas.api.monitoring import unit_of, value_text


@click.command()
@click.argument("name", required=False)
@option("--aggregate", help="count, sum, mean, min, max, or a percentile such as p95.")
@option("--every", default="1m")
@option("--group-by", metavar="FIELD")
@trace_selection
@as_json
def metric(name: str | None, since: str | None, as_json: bool, **query: Any) -> None:
    """Show a metric over time (by default, the last hour). With no NAME, list the metrics."""
    if name is None:
        return print_list(evalog.list_metrics(), as_json, {"metric": str}, "")
    columns = fields("time", "group", "value")
    if unit_of(name, query["aggregate"]) == "share":
        columns["value"] = lambda point: value_text(point.value, "share")
    if name == "cost":
        columns["unpriced_calls"] = lambda point: (
            "unknown" if point.unpriced_calls is None else point.unpriced_calls
        )
    return print_list(
        evalog.query_metrics(name, since=since or "1h", **query), as_json, columns, "No data in that time"
    )
