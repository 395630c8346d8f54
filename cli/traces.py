"""`evalog trace`, `evalog metric` and `evalog price`."""

from collections import defaultdict
from operator import attrgetter, itemgetter
from typing import Any

import click

import evalog
from evalog.cli.options import (
    as_json,
    json_or_text,
    mapping,
    option,
    redact_patterns,
    trace_selection,
    write_options,
)
from evalog.cli.output import print_facts, print_json, print_list, print_table, print_version, say
from evalog.schemas.traces import STATUS_ERROR, Span

_TRACE_FACTS = (
    *(
        "trace_id",
        "experiment",
        "name",
        "latency_ms",
        "question",
        "answer",
        "model",
        "input_tokens",
        "output_tokens",
    ),
    *("cost", "error_message", "session_id", "user_id", "run_id", "context", "tool_calls"),
)
_MAX_INDENT = 20


@click.group()
def trace() -> None:
    """Search, read, judge and delete traces."""


@trace.command("list")
@trace_selection
@option("--limit", "-n", type=click.IntRange(1), default=50)
@as_json
def list_(as_json: bool, **query: Any) -> None:
    """List traces, newest first."""
    columns = ("trace_id", "start_time", "experiment", "latency_ms", "error", "question", "answer")
    print_list(
        evalog.list_traces(**query), as_json, {name: attrgetter(name) for name in columns}, "No traces"
    )


@trace.command()
@trace_selection
def count(**query: Any) -> None:
    """Count traces."""
    say(str(evalog.count_traces(**query)))


def _span_rows(spans: list[Span]) -> list[tuple[str, float, str]]:
    ids = {span.span_id for span in spans}
    children: dict[str, list[Span]] = defaultdict(list)
    for span in reversed(spans):
        children[span.parent_span_id if span.parent_span_id in ids else ""].append(span)
    rows, waiting = [], [(span, 0) for span in children[""]]
    while waiting:
        span, depth = waiting.pop()
        status = f"error: {span.status_message}" if span.status_code == STATUS_ERROR else ""
        rows.append(("  " * min(depth, _MAX_INDENT) + span.name, (span.end_ns - span.start_ns) / 1e6, status))
        waiting += [(child, depth + 1) for child in children[span.span_id]]
    return rows


@trace.command()
@click.argument("trace_id")
@as_json
def show(trace_id: str, as_json: bool) -> None:
    """Show a trace with its spans and assessments."""
    found = evalog.get_trace(trace_id)
    if as_json:
        return print_json(found)
    print_facts({name: getattr(found, name) for name in _TRACE_FACTS} | {"redacted": found.redacted or None})
    say("")
    print_table(("span", "ms", "status"), _span_rows(found.spans))
    if found.assessments:
        say("")
        columns = ("kind", "name", "value", "author", "rationale")
        print_table(columns, map(attrgetter(*columns), found.assessments))
    return None


@trace.command()
@click.argument("trace_id")
@click.argument("name")
@click.argument("value", type=json_or_text)
@option("--rationale")
def feedback(**assessment: Any) -> None:
    """Log feedback on a trace. VALUE is JSON, or else text."""
    say(f"Logged {evalog.log_feedback(**assessment).name}")


@trace.command()
@click.argument("trace_id")
@click.argument("name")
@click.argument("value", type=json_or_text)
@option("--rationale")
def expect(**assessment: Any) -> None:
    """Log what a trace should have given. VALUE is JSON, or else text."""
    say(f"Logged {evalog.log_expectation(**assessment).name}")


@trace.command()
@click.argument("dataset")
@click.argument("trace_ids", nargs=-1, required=True)
@mapping
@redact_patterns
@write_options
def add(dataset: str, trace_ids: tuple[str, ...], **options: Any) -> None:
    """Add traces to a dataset, redacted."""
    print_version(evalog.get_dataset(dataset).add_traces(trace_ids, **options))


@trace.command()
@click.argument("trace_ids", nargs=-1, required=True)
def delete(trace_ids: tuple[str, ...]) -> None:
    """Delete traces. Records made from them stay."""
    evalog.delete_traces(trace_ids)
    say("Deleted")


@trace.command()
@click.argument("days", type=int, required=False)
def retention(days: int | None) -> None:
    """Show, or set, for how many days traces are kept."""
    if days is not None:
        evalog.set_trace_retention(days)
    say(f"Traces are kept for {evalog.get_trace_retention()} days")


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
    columns = {column: attrgetter(column) for column in ("time", "group", "value")}
    return print_list(
        evalog.query_metrics(name, since=since or "1h", **query), as_json, columns, "No data in that time"
    )


@click.group()
def price() -> None:
    """Show and edit what models cost, for a million tokens."""


@price.command("list")
@as_json
def list_prices(as_json: bool) -> None:
    """List the prices."""
    rows = [
        {"model": model, "input": each.input, "output": each.output}
        for model, each in evalog.get_prices().items()
    ]
    print_list(rows, as_json, {key: itemgetter(key) for key in ("model", "input", "output")}, "No prices")


@price.command("set")
@click.argument("model")
@click.argument("input", type=float)
@click.argument("output", type=float)
def set_price(model: str, input: float, output: float) -> None:
    """Set a model's price, for spans that arrive from now on."""
    evalog.set_price(model, input, output)
    say(f"Set the price of {model}")


@price.command("delete")
@click.argument("model")
def delete_price(model: str) -> None:
    """Remove a model's price."""
    evalog.delete_price(model)
    say(f"Removed the price of {model}")
