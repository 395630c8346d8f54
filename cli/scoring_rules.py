"""`evalog scoring`: rules that score live traces."""

from operator import itemgetter
from typing import Any

import click
from msgspec.structs import asdict

import evalog
from evalog.cli.declarations import PairsCommand, pairs
from evalog.cli.options import as_json, given, option, redact_patterns
from evalog.cli.output import print_facts, print_json, print_list, say

_COLUMNS = ("name", "flow", "filter", "sample_rate", "paused", "scored", "failed", "skipped", "unmappable")


@click.group()
def scoring() -> None:
    """Score a sample of live traces with a flow."""


@scoring.command(cls=PairsCommand)
@click.argument("name")
@option("--flow", required=True, help="A folder, or gallery/NAME.")
@option("--variant", metavar="${NODE.ID}")
@option("--filter", help="Which traces.  [default: all]")
@option("--experiment", help="[default: any]")
@option("--sample-rate", type=float, help="From 0 to 1.  [default: 0.1]")
@option("--connection", help="For every LLM and embedding node.")
@option("--model", help="For every LLM and embedding node.")
@pairs("--column-mapping", help="Such as answer='${trace.answer}'.")
@redact_patterns
@option("--concurrency", type=int, help="Traces at once.  [default: 4]")
@option("--timeout", type=float, help="Seconds for one trace.  [default: 120]")
def create(name: str, flow: str, **settings: Any) -> None:
    """Create a rule that scores matching traces from now on."""
    made = evalog.create_scoring_rule(name, flow, **given(**settings))
    say(f"Created the scoring rule {made.name}; its scores are {', '.join(made.info.score_names)}")


def _facts(rule: "evalog.ScoringRule") -> dict[str, Any]:
    facts = asdict(rule.info) | asdict(rule.settings) | asdict(rule.counts())
    del facts["settings"]
    return facts


@scoring.command("list")
@as_json
def list_(as_json: bool) -> None:
    """List the rules, with what became of the traces that each sampled."""
    columns = {name: itemgetter(name) for name in _COLUMNS}
    print_list(map(_facts, evalog.list_scoring_rules()), as_json, columns, "No scoring rules")


@scoring.command()
@click.argument("name")
@as_json
def show(name: str, as_json: bool) -> None:
    """Show a rule's settings and counts."""
    (print_json if as_json else print_facts)(_facts(evalog.get_scoring_rule(name)))


@scoring.command()
@click.argument("name")
def pause(name: str) -> None:
    """Stop scoring for now."""
    evalog.get_scoring_rule(name).pause()
    say(f"Paused the scoring rule {name}")


@scoring.command()
@click.argument("name")
def resume(name: str) -> None:
    """Score traces again, from now on."""
    evalog.get_scoring_rule(name).resume()
    say(f"Resumed the scoring rule {name}")


@scoring.command()
@click.argument("name")
def delete(name: str) -> None:
    """Delete a rule. Its scores stay."""
    evalog.get_scoring_rule(name).delete()
    say(f"Deleted the scoring rule {name}")
