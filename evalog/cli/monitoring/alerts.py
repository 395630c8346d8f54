"""`evalog alert`: thresholds on metrics."""

from contextlib import suppress
from decimal import Decimal
from typing import Any

import click

import evalog
from evalog.cli.common.options import as_json, given, option, together
from evalog.cli.common.output import facts_of, fields, print_facts, print_list, say
from evalog.cli.common.rule_commands import pause_resume_delete
from evalog.schemas.api.monitoring import AlertInfo, value_text

_OPERATORS = {"above": ">", "at_least": ">=", "below": "<", "at_most": "<="}
_ONE_THRESHOLD = "give one of --above, --at-least, --below and --at-most"


def _is_an_amount(metric: str) -> bool:
    """Whether the metric is built in and is no rate. Feedback and scores may be rates, and are listed with a dot."""
    return metric != "error_rate" and "." not in metric and metric in evalog.list_metrics()


def _threshold(text: str, metric: str) -> float:
    if text.endswith("%") and _is_an_amount(metric):
        raise click.BadParameter(f"{metric} is not a rate, so its threshold cannot be a percentage")
    try:
        return float(Decimal(text[:-1]) / 100 if text.endswith("%") else text)
    except (ArithmeticError, ValueError):
        raise click.BadParameter(f"{text!r} is neither a number nor a percentage such as 5%") from None


_alert_options = together(
    option("--aggregate", help="mean, sum, count, min, max, or a percentile such as p95."),
    *(option(f"--{name.replace('_', '-')}", metavar="THRESHOLD") for name in _OPERATORS),
    option("--window", help="Whole minutes.  [default: 5m]"),
    option("--filter", help="Which traces.  [default: all]"),
    option("--experiment", help="[default: all]"),
    option("--recover-after", help="How long the condition must be false.  [default: 1m]"),
    option(
        "--webhook", metavar="URL", help="Set EVALOG_WEBHOOK instead to keep it out of the shell's history."
    ),
)


def _settings(options: dict[str, Any], metric: str) -> dict[str, Any]:
    settings = given(**options)
    for name in _OPERATORS.keys() & settings.keys():
        if "operator" in settings:
            raise click.UsageError(_ONE_THRESHOLD)
        settings |= {"operator": _OPERATORS[name], "threshold": _threshold(settings.pop(name), metric)}
    return settings


_PAUSE_RESUME_DELETE = pause_resume_delete(
    "alert",
    evalog.get_alert,
    pause="Stop evaluating an alert for now.",
    resume="Evaluate an alert again.",
    delete="Delete an alert and its history.",
)


@click.group(commands=_PAUSE_RESUME_DELETE)
def alert() -> None:
    """Watch a metric, and call a webhook when it crosses a threshold.

    Give the threshold of a rate as 5% or 0.05. Where several experiments use a NAME, write EXPERIMENT/NAME.
    """


@alert.command()
@click.argument("name")
@option("--metric", required=True)
@_alert_options
def create(name: str, **options: Any) -> None:
    """Create an alert."""
    if "operator" not in (settings := _settings(options, options["metric"])):
        raise click.UsageError(_ONE_THRESHOLD)
    say(f"Created the alert {name}: {evalog.create_alert(name, **settings).info.condition}")


@alert.command()
@click.argument("name")
@option("--metric")
@_alert_options
def edit(name: str, **options: Any) -> None:
    """Change an alert. --webhook '' removes its webhook."""
    found = evalog.get_alert(name)
    found.update(**_settings(options, options["metric"] or found.settings.metric))
    say(f"Saved the alert {name}: {found.info.condition}")


@alert.command("list")
@as_json
def list_(as_json: bool) -> None:
    """List the alerts."""
    columns = fields(
        "name",
        "settings.experiment",
        "condition",
        "firing",
        "change_time",
        "settings.paused",
        "has_webhook",
        "blocked",
    ) | {"delivery": lambda info: info.delivery_error or info.delivery, "note": _note}
    print_list([each.info for each in evalog.list_alerts()], as_json, columns, "No alerts")


def _note(info: AlertInfo) -> str | None:
    """Why the alert can never fire, or why it is firing with no data. The list does not depend on the tables."""
    if info.firing and not info.warning:
        with suppress(evalog.EvalogError):
            return evalog.Alert(info).reading().note
    return info.warning


@alert.command()
@click.argument("name")
@as_json
def show(name: str, as_json: bool) -> None:
    """Show an alert, and its metric's value now."""
    found = evalog.get_alert(name)
    facts = facts_of(found.info, found.reading())
    if not as_json:
        numbers = [key for key in ("threshold", "value") if facts[key] is not None]
        facts |= {key: value_text(facts[key], found.info.unit) for key in numbers}
    print_facts(facts, as_json)


@alert.command()
@click.argument("name")
@as_json
def history(name: str, as_json: bool) -> None:
    """List an alert's firings and recoveries, newest first."""
    columns = fields("time", "state", "value", "delivery", "attempts", "error", "note")
    columns["value"] = lambda change: value_text(change.value, change.unit)
    print_list(evalog.get_alert(name).history(), as_json, columns, "It has never fired")
