"""`evalog run compare`."""

import shlex
from collections.abc import Sequence
from typing import Any

import click
import msgspec

import evalog
from evalog.cli.common.options import as_json, option
from evalog.cli.common.output import print_json, print_table, say
from evalog.cli.runs import gating
from evalog.cli.runs.changed_records import print_changed_records
from evalog.sdk.runs.comparing import Comparison
from evalog.sdk.runs.comparison_tables import (
    Rows,
    pairing_notes,
    run_rows,
    score_rows,
    slice_rows,
    warnings_of,
)


@click.command()
@click.argument("baseline")
@click.argument("candidates", nargs=-1, required=True, metavar="CANDIDATE...")
@option("--evaluator", metavar="NAME", help="Compare the scores that its evaluations gave the runs.")
@option("--by", metavar="tags.KEY", help="Also compare the records with each value of this tag.")
@option("--slice", metavar="VALUE", help="List only the changed records with this value of that tag.")
@option("--score", metavar="NAME", help="List only the records in which this score changed.")
@option("--limit", "-n", type=click.IntRange(1), default=10, help="How many changed records to list.")
@gating.lower
@gating.higher
@as_json
def compare(
    baseline: str,
    candidates: tuple[str, ...],
    score: str | None,
    slice: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Show how each CANDIDATE differs from BASELINE: in scores, cost and latency, and record by record."""
    if slice is not None and options["by"] is None:
        raise click.UsageError("--slice needs --by")
    found: Any = evalog.compare(baseline, *candidates, **options)
    comparisons: list[Comparison] = found if len(candidates) > 1 else [found]
    changes = [each.changed_records(score, slice=slice, limit=options["limit"]) for each in comparisons]
    if as_json:
        whole = [
            msgspec.structs.asdict(each) | {"change_counts": records.counts, "changed_records": records}
            for each, records in zip(comparisons, changes, strict=True)
        ]
        print_json(whole if len(candidates) > 1 else whole[0])
        return
    _print_summary(comparisons, options["evaluator"])
    for each, records in zip(comparisons, changes, strict=True):
        print_changed_records(each, records)
    say("")
    say(comparisons[0].url)


def _print_rows(rows: Rows) -> None:
    if rows:
        print_table(list(rows[0]), (list(row.values()) for row in rows))
        say("")


def _print_summary(comparisons: Sequence[Comparison], evaluator: str | None) -> None:
    if warnings := warnings_of(comparisons):
        for text in [*(f"Warning: {warning}" for warning in warnings), ""]:
            say(text)
    for rows in (score_rows(comparisons), run_rows(comparisons), slice_rows(comparisons)):
        _print_rows(rows)
    for note in pairing_notes(comparisons):
        say(note)
    scores = {name: score for each in comparisons for name, score in each.scores.items()}
    if not scores:
        say("The runs have no score in common")
    if undirected := [name for name, score in scores.items() if score.direction_assumed]:
        say(
            f"No direction is stated for {', '.join(undirected)}; for a verdict, use --higher NAME or --lower NAME"
        )
    for each in comparisons[0].evaluators:
        if each.problem:
            say(f"They cannot be compared by {each.name}: {each.problem}")
        elif each.name != evaluator:
            say(f"To compare their evaluations, add --evaluator {shlex.quote(each.name)}")
