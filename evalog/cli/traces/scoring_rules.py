"""`evalog scoring`: rules that score live traces."""

from typing import Any

import click

import evalog
from evalog.cli.common.options import as_json, given, option, redact_patterns
from evalog.cli.common.output import facts_of, fields, print_facts, print_list, say
from evalog.cli.common.promptflow_syntax import PairsCommand, pairs
from evalog.cli.common.rule_commands import pause_resume_delete

_COLUMNS = (
    "name",
    "flow",
    "filter",
    "sample_rate",
    "paused",
    "blocked",
    "scored",
    "failed",
    "skipped",
    "unmappable",
)


_PAUSE_RESUME_DELETE = pause_resume_delete(
    "scoring rule",
    evalog.get_scoring_rule,
    notes={"pause": "The traces that arrive until it is resumed will not be scored."},
    pause="Stop scoring for now.",
    resume="Score traces again, from now on.",
    delete="Delete a rule. Its scores stay.",
)


@click.group(commands=_PAUSE_RESUME_DELETE)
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
    return facts_of(rule.info, rule.counts())


@scoring.command("list")
@as_json
def list_(as_json: bool) -> None:
    """List the rules, with what became of the traces that each sampled."""
    print_list(map(_facts, evalog.list_scoring_rules()), as_json, fields(*_COLUMNS), "No scoring rules")


@scoring.command()
@click.argument("name")
@as_json
def show(name: str, as_json: bool) -> None:
    """Show a rule's settings and counts."""
    print_facts(_facts(evalog.get_scoring_rule(name)), as_json)
