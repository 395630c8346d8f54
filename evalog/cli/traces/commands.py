"""`evalog trace`: reading, judging and deleting traces."""

from collections import defaultdict
from operator import attrgetter
from typing import Any

import click

import evalog
from evalog.cli.common.options import (
    as_json,
    json_or_text,
    mapping,
    option,
    redact_patterns,
    together,
    trace_selection,
    write_options,
)
from evalog.cli.common.output import (
    fields,
    print_facts,
    print_json,
    print_list,
    print_table,
    print_version,
    say,
)
from evalog.schemas.api.traces import TraceCount
from evalog.schemas.traces import STATUS_ERROR, Span
from evalog.sdk.traces.reading import count_with_left_out

_TRACE_FACTS = (
    *("trace_id", "experiment", "name", "latency_ms", "question", "answer", "model", "input_tokens"),
    *("cached_input_tokens", "output_tokens", "cost", "unpriced_calls", "unpriced_models", "error_message"),
    *("session_id", "user_id", "run_id", "context", "tool_calls"),
)
_MAX_INDENT = 20


@click.group()
def trace() -> None:
    """Search, read, judge and delete traces."""


_include_runs = option("--include-runs", is_flag=True, help="Include the traces of evaluation runs.")


def _say_left_out(counted: TraceCount) -> None:
    if number := counted.run_traces_left_out:
        say(f"Traces of evaluation runs left out: {number:,}. --include-runs includes them.", err=True)


@trace.command("list")
@trace_selection
@_include_runs
@option("--sort", metavar="FIELD", help="latency_ms, cost, tokens or start_time; -cost is descending.")
@option("--limit", "-n", type=click.IntRange(1), default=50)
@as_json
def list_(sort: str | None, limit: int, as_json: bool, **query: Any) -> None:
    """List traces, newest first unless they are sorted."""
    columns = fields("trace_id", "start_time", "experiment", "user_id", "latency_ms", "cost")
    listed = list(evalog.list_traces(sort=sort, limit=limit, **query))
    if any(each.unpriced_calls for each in listed):
        columns |= fields("unpriced_calls")
    columns |= fields("error", "question", "answer")
    print_list(listed, as_json, columns, "No traces")
    if not query["include_runs"]:
        _say_left_out(count_with_left_out(**query))


@trace.command()
@trace_selection
@_include_runs
def count(**query: Any) -> None:
    """Count traces."""
    counted = count_with_left_out(**query)
    say(str(counted.count))
    _say_left_out(counted)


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
        columns = ("kind", "name", "value", "author", "rationale", "assessment_id")
        print_table(columns, map(attrgetter(*columns), found.assessments))
    return None


_assessment = together(
    click.argument("trace_id"),
    click.argument("name"),
    click.argument("value", type=json_or_text),
    option("--rationale"),
)


@trace.command()
@_assessment
def feedback(**assessment: Any) -> None:
    """Log a user's feedback on a trace. VALUE is JSON, or else text."""
    say(f"Logged {evalog.log_feedback(**assessment).name}")


@trace.command()
@_assessment
def review(**assessment: Any) -> None:
    """Log your own review of a trace. VALUE is JSON, or else text."""
    say(f"Logged {evalog.log_review(**assessment).name}")


@trace.command("remove-assessment")
@click.argument("trace_id")
@click.argument("assessment_id")
def remove_assessment(trace_id: str, assessment_id: str) -> None:
    """Remove a wrong assessment. `evalog trace show` lists their ids."""
    evalog.remove_assessment(trace_id, assessment_id)
    say("Removed")


@trace.command()
@_assessment
def expect(**assessment: Any) -> None:
    """Log what a trace should have given. VALUE is JSON, or else text."""
    say(f"Logged {evalog.log_expectation(**assessment).name}")


@trace.command()
@click.argument("dataset")
@click.argument("trace_ids", nargs=-1, required=True)
@mapping
@redact_patterns
@option("--expected", metavar="TEXT", help="The expected response of each trace. It is kept as typed.")
@option("--redact-typed", is_flag=True, help="Redact --expected too.")
@option(
    "--redact-logged/--no-redact-logged", default=True, help="Whether to redact the traces' own expectations."
)
@option("--preview", is_flag=True, help="Show the records that would result, and store nothing.")
@write_options
@as_json
def add(
    dataset: str,
    trace_ids: tuple[str, ...],
    expected: str | None,
    preview: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Add traces to a dataset, redacted. A trace that clashes or makes no record is reported and left out."""
    if expected is not None:
        options["expectations"] = {trace_id: {"expected_response": expected} for trace_id in trace_ids}
    columns = fields("trace_id", "result", "reason")
    if preview:
        columns["inputs"] = lambda item: (
            "(too large to show)" if item.record_left_out else item.record and item.record.inputs
        )
        columns["expectations"] = lambda item: item.record and item.record.expectations
        print_list(
            evalog.get_dataset(dataset).preview_traces(trace_ids, **options), as_json, columns, "No traces"
        )
        return
    version = evalog.get_dataset(dataset).add_traces(trace_ids, **options)
    if as_json:
        print_json(version)
        return
    print_version(version)
    if version.left_out:
        print_list(version.left_out, as_json, columns, "")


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
