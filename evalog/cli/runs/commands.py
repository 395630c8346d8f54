"""`evalog run`: batch runs and their results."""

from collections.abc import Callable
from typing import Any

import click

import evalog
from evalog.cli.common.options import as_json, key_value, option
from evalog.cli.common.output import print_json, print_list, print_table, say
from evalog.cli.runs import auditing, comparing, gating
from evalog.cli.runs import creation as run_creation
from evalog.cli.runs.output import print_metrics, print_run, print_slices, print_statistics
from evalog.schemas.api.run_facts import data_of, short_commit
from evalog.schemas.api.runs import RunInfo, in_column_order, line_columns

# A terminal has no room for these parts of a line.
_ONLY_IN_JSON = ("expectations", "tags", "data", "rationales", "errors", "trace_id", "duration_ms")


@click.group(
    commands=[run_creation.create, run_creation.resume, comparing.compare, gating.gate, *auditing.COMMANDS]
)
def run() -> None:
    """Run flows, and read, compare and gate the results. A RUN is an id or a name."""


@run.command("list")
@option("--dataset", metavar="NAME[@VERSION]", help="Only the runs that used it.")
@option("--experiment")
@option("--tag", "tags", multiple=True, type=key_value, metavar="KEY=VALUE")
@option("--filter", help="Such as \"status = 'failed' OR metrics.accuracy < 0.9\".")
@option("--limit", "-n", type=click.IntRange(1), default=50)
@as_json
def list_(tags: tuple[tuple[str, str], ...], as_json: bool, **query: Any) -> None:
    """List runs, newest first."""
    columns: dict[str, Callable[[RunInfo], Any]] = {
        "run": lambda info: info.run_id,
        "name": lambda info: info.name,
        "status": lambda info: info.status,
        "started": lambda info: info.start_time,
        "data": data_of,
        "commit": short_commit,
        "metrics": lambda info: info.metrics,
        "lines": lambda info: info.counts.describe(info.planned_lines),
    }
    print_list(
        (each.info for each in evalog.search_runs(tags=dict(tags), **query)), as_json, columns, "No runs"
    )


@run.command()
@click.argument("run")
@as_json
def show(run: str, as_json: bool) -> None:
    """Show a run."""
    found = evalog.get_run(run)
    print_json(found.info) if as_json else print_run(found)


@run.command()
@click.argument("run")
@option("--filter", help="Such as \"status = 'failed' OR accuracy < 1\".")
@option("--sort", metavar="[-]FIELD")
@option("--limit", "-n", type=click.IntRange(1), help="[default: all]")
@as_json
def lines(run: str, as_json: bool, **query: Any) -> None:
    """Show a run's lines, each with the scores that the run's evaluations gave it."""
    found = evalog.get_run(run).lines(evaluations=True, **query)
    if as_json:
        return print_json(found)
    rows = [line_columns(line) for line in found]
    filled = dict.fromkeys(name for row in rows for name, value in row.items() if value is not None)
    left_out = _ONLY_IN_JSON if any(line.trial for line in found) else (*_ONLY_IN_JSON, "trial")
    names = [name for name in in_column_order(filled) if name.partition(".")[0] not in left_out]
    print_table(names, ([row.get(name) for name in names] for row in rows))
    return None


@run.command()
@click.argument("run")
@option("--by", metavar="tags.KEY", help="Show the statistics for each value of this tag.")
@as_json
def metrics(run: str, by: str | None, as_json: bool) -> None:
    """Show a run's metrics, the statistics of each score, and the records whose trials disagree."""
    found = evalog.get_run(run)
    if as_json:
        facts = {
            name: getattr(found.info, name)
            for name in ("metrics", "variant_metrics", "counts", "scorer_counts")
        }
        slices = {} if by is None else {"slices": found.statistics(by)}
        return print_json(facts | {"statistics": found.statistics()} | slices)
    print_metrics(found)
    print_statistics(found) if by is None else print_slices(found, by)
    return None


@run.command()
@click.argument("run")
def cancel(run: str) -> None:
    """Stop a run, wherever it is running. The lines that have reached the server are kept."""
    found = evalog.get_run(run)
    found.cancel()
    say(f"The run {found.id} is {found.status}")
