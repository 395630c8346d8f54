"""`evalog rule`: capture rules."""

from collections.abc import Callable
from typing import Any

import click
import msgspec

import evalog
from evalog.cli.common.options import (
    as_json,
    given,
    mapping,
    option,
    redact_patterns,
    since_until,
    split_share,
    together,
)
from evalog.cli.common.output import facts_of, fields, print_facts, print_list, say
from evalog.cli.common.rule_commands import pause_resume_delete
from evalog.schemas.api.traces import PreviewItem, RuleCounts
from evalog.sdk.client import current_client

_settings = together(
    option("--filter", help="Which traces to take.  [default: all]"),
    option("--experiment", help="[default: any]"),
    option("--sample-rate", type=float, help="From 0 to 1.  [default: 1]"),
    mapping,
    option("--max-per-day", type=int),
    option("--max-total", type=int),
    option("--redact/--no-redact", default=None, help="[default: redact]"),
    redact_patterns,
    option(
        "--split",
        "splits",
        multiple=True,
        type=split_share,
        callback=lambda context, parameter, shares: dict(shares) or None,
        metavar="SPLIT=SHARE",
        help="Give each new record a split, as with --split train=0.8 --split test=0.2.",
    ),
)


_PAUSE_RESUME_DELETE = pause_resume_delete(
    "rule",
    evalog.get_capture_rule,
    notes={
        "pause": "It skips the traces that arrive until it is resumed.",
        "resume": "To take the traces that it skipped, run `evalog rule backfill NAME --last-pause`.",
    },
    pause="Stop a rule for now. It skips the traces that arrive meanwhile.",
    resume="Let a paused rule take traces again, from now on.",
    delete="Delete a rule. Its records stay.",
)


@click.group(commands=_PAUSE_RESUME_DELETE)
def rule() -> None:
    """Capture traces into datasets."""


@rule.command()
@click.argument("name")
@option("--dataset", required=True)
@_settings
def create(name: str, dataset: str, **settings: Any) -> None:
    """Create a rule that takes matching traces from now on."""
    made = evalog.create_capture_rule(name, dataset, **given(**settings))
    say(f"Created the rule {made.name}; `evalog rule backfill` applies it to earlier traces")


@rule.command()
@click.argument("name")
@option("--dataset")
@option("--new-name")
@_settings
@option(
    "--clear",
    multiple=True,
    type=click.Choice(["filter", "experiment", "max-per-day", "max-total", "splits"]),
)
def edit(name: str, new_name: str | None, clear: tuple[str, ...], **settings: Any) -> None:
    """Change the settings given."""
    cleared: dict[str, Any] = {setting.replace("-", "_"): None for setting in clear}
    evalog.get_capture_rule(name).update(name=new_name, **given(**settings) | cleared)
    say(f"Updated the rule {new_name or name}")


@rule.command("list")
@as_json
def list_(as_json: bool) -> None:
    """List the rules, with what became of the traces that each matched."""
    counts = ("matched", "captured", "duplicate", "clashed", "sampled_out", "capped", "unmappable")
    columns = fields("name", "dataset", "filter", "paused", "blocked", *counts)
    rules, outcomes = (
        evalog.list_capture_rules(),
        current_client().get("/rules/counts", dict[str, RuleCounts]),
    )
    # A rule may have been deleted between the two requests.
    described = (facts_of(each.info, outcomes.get(each.rule_id, RuleCounts())) for each in rules)
    print_list(described, as_json, columns, "No rules")


@rule.command()
@click.argument("name")
@as_json
def show(name: str, as_json: bool) -> None:
    """Show a rule's settings and counts."""
    found = evalog.get_capture_rule(name)
    print_facts(facts_of(found.info, found.counts()), as_json)


@rule.command()
@click.argument("name", required=False)
@option("--dataset", help="For a rule that is not saved yet.")
@_settings
@option("--since", metavar="WHEN")
@option("--limit", "-n", type=int, default=20)
@as_json
def preview(name: str | None, since: str | None, limit: int, as_json: bool, **settings: Any) -> None:
    """Show the records that the rule NAME, or one with these settings, would make. Nothing is stored."""
    chosen = given(**settings)
    if name:
        saved = evalog.get_capture_rule(name)
        chosen = {"dataset": saved.info.dataset_id} | msgspec.to_builtins(saved.settings) | chosen
    columns: dict[str, Callable[[PreviewItem], Any]] = {
        "trace_id": lambda item: item.trace_id,
        "result": lambda item: f"{item.result}: {item.reason}" if item.reason else item.result,
        "inputs": lambda item: (
            "(too large to show)" if item.record_left_out else item.record and item.record.inputs
        ),
        "expectations": lambda item: item.record and item.record.expectations,
        "outputs": lambda item: (item.record and item.record.outputs) or None,
    }
    print_list(
        evalog.preview_capture_rule(since=since, limit=limit, **chosen), as_json, columns, "No trace matches"
    )


@rule.command()
@click.argument("name")
@since_until
@option("--last-pause", is_flag=True, help="Take the traces that the rule's last pause skipped.")
@as_json
def backfill(name: str, since: str | None, until: str | None, last_pause: bool, as_json: bool) -> None:
    """Apply a rule to earlier traces."""
    if last_pause and (since or until):
        raise click.UsageError("--last-pause cannot be combined with --since or --until")
    found = evalog.get_capture_rule(name)
    counts = found.backfill_pause() if last_pause else found.backfill(since, until)
    if not as_json:
        say(
            f"Added {counts.added} of {counts.matched} matching traces; {counts.already_captured} were captured before"
        )
    print_facts(facts_of(counts), as_json)
