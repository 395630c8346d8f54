"""`evalog run gate`, which prints its verdict as text, as JSON or as Markdown."""

import math
import re
import sys
from collections.abc import Iterator
from typing import Any

import click

import evalog
from evalog.cli.common.options import as_json, option, together
from evalog.cli.common.output import print_json, printable, say, shown
from evalog.cli.runs.output import interval_text, print_metrics
from evalog.schemas.api.gates import GateVerdict
from evalog.schemas.api.run_facts import provenance_of

lower = option("--lower", multiple=True, metavar="NAME", help="A score in which lower is better.")
higher = option("--higher", multiple=True, metavar="NAME", help="A score in which higher is better.")


def _threshold(text: str) -> tuple[str, float]:
    name, _, number = text.rpartition("=")
    if not name or not math.isfinite(float(number)):
        raise ValueError(f"expected METRIC=NUMBER, got {text!r}")
    return name, float(number)


def _drop(text: str) -> tuple[str, float]:
    name, _, number = text.rpartition("=")
    if not 0 <= float(number) < math.inf:
        raise ValueError(f"expected a size that is not negative, got {text!r}")
    return name, float(number)


def _max_drop(given: tuple[tuple[str, float], ...]) -> float | dict[str, float] | None:
    sizes = dict(given)
    if "" in sizes and len(given) > 1:
        raise click.UsageError("--max-drop takes one size for all scores, or SCORE=SIZE for each")
    return sizes.get("", sizes or None)


gate_options = together(
    option(
        "--baseline",
        metavar="RUN",
        help="Fail if a score is clearly worse than in this run. A name is looked for in RUN's experiment.",
    ),
    option("--min", "least", multiple=True, type=_threshold, metavar="METRIC=VALUE"),
    option("--max", "most", multiple=True, type=_threshold, metavar="METRIC=VALUE"),
    option(
        "--max-failed",
        type=click.IntRange(0),
        default=0,
        help="Lines that may fail, the base run's included.",
    ),
    option(
        "--max-drop",
        "drops",
        multiple=True,
        type=_drop,
        metavar="[SCORE=]SIZE",
        help="Fail unless the data rule out a change for the worse of this size.",
    ),
    option(
        "--score", "scores", multiple=True, metavar="NAME", help="Check only these scores.  [default: all]"
    ),
    lower,
    higher,
    option(
        "--allow-changed-scorers", is_flag=True, help="Compare even if a scorer differs from the baseline's."
    ),
)


def gate_checks(least: Any, most: Any, drops: Any, **others: Any) -> dict[str, Any]:
    """Turns the values of `gate_options` into the arguments of `Run.gate`."""
    return {"min": dict(least), "max": dict(most), "max_drop": _max_drop(drops), **others}


@click.command()
@click.argument("run")
@gate_options
@option("--markdown", is_flag=True, help="Print Markdown, for the summary of a pull request.")
@as_json
def gate(run: str, markdown: bool, as_json: bool, **options: Any) -> None:
    """Exit with 1 unless the run completed and is good enough."""
    if markdown and as_json:
        raise click.UsageError("choose one of --markdown and --json")
    checks = gate_checks(**options)
    found = evalog.get_run(run)
    verdict = found.gate(**checks)
    if as_json:
        print_json(verdict)
    elif markdown:
        click.echo("\n".join(_markdown(found, verdict)))
    else:
        for label, fact in _provenance(found).items():
            say(f"{label.capitalize()}: {fact}")
        print_metrics(found)
        for text in [f"Warning: {warning}" for warning in found.warnings] + verdict.describe():
            say(text)
    sys.exit(not verdict.passed)


def _provenance(run: "evalog.Run") -> dict[str, str]:
    """The verdict names the seal itself."""
    return {label: fact for label, fact in provenance_of(run.info).items() if label != "seal"}


def _code(text: str) -> str:
    """Puts text in a code span. Escapes would not do: GitHub still turns @name, #1 and addresses into links."""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {printable(text)} {fence}"


def _row(*cells: str) -> str:
    # A backslash before a bar is doubled, or it would cancel the escape that keeps the bar inside its cell.
    return "| " + " | ".join(re.sub(r"(\\*)\|", r"\1\1\\|", cell) for cell in cells) + " |"


def _table(*titles: str) -> list[str]:
    return ["", _row(*titles), _row(*("---" for _ in titles))]


def _markdown(run: "evalog.Run", verdict: GateVerdict) -> Iterator[str]:
    """Anything that may hold users' text, as every reason and note may, goes through `_code`."""
    yield f"### Gate {'passed' if verdict.passed else 'failed'}: {_code(run.name)}"
    yield ""
    yield from (f"- **Failed:** {_code(reason)}" for reason in verdict.reasons)
    yield from (f"- **Warning:** {_code(warning)}" for warning in run.warnings)
    yield f"- Lines: {run.coverage}"
    if verdict.scores:
        yield from _table(
            "Score", "Baseline", "This run", "Difference", "95% interval", "Pairs", "Lost", "Verdict"
        )
    for name, each in verdict.scores.items():
        means = map(shown, (each.baseline_mean, each.candidate_mean, each.difference))
        counts = map(shown, (each.pairs, each.lost))
        yield _row(_code(name), *means, interval_text(each.low, each.high), *counts, each.describe())
    if run.metrics:
        yield from _table("Metric", "Value")
    for name, value in run.metrics.items():
        yield _row(_code(name), "NaN" if value is None else shown(value))
    yield ""
    yield f"- Run: {_code(verdict.run.describe())}"
    yield from (f"  - {label.capitalize()}: {_code(fact)}" for label, fact in _provenance(run).items())
    if verdict.baseline:
        yield f"- Baseline: {_code(verdict.baseline.describe())}"
    yield from (f"- {_code(note)}" for note in verdict.notes)
