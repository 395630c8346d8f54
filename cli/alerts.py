"""`evalog alert`: thresholds on metrics."""

from operator import attrgetter
from typing import Any

import click
from msgspec.structs import asdict

import evalog
from evalog.cli.options import as_json, given, option, together
from evalog.cli.output import print_facts, print_json, print_list, say

_OPERATORS = {"above": ">", "at_least": ">=", "below": "<", "at_most": "<="}
_ONE_THRESHOLD = "give one of --above, --at-least, --below and --at-most"

_alert_options = together(
    option("--aggregate", help="mean, sum, count, min, max, or a percentile such as p95."),
    *(option(f"--{name.replace('_', '-')}", type=float, metavar="THRESHOLD") for name in _OPERATORS),
    option("--window", help="Whole minutes.  [default: 5m]"),
    option("--filter", help="Which traces.  [default: all]"),
    option("--experiment", help="[default: all]"),
    option("--recover-after", help="How long the condition must be false.  [default: 1m]"),
    option(
        "--webhook", metavar="URL", help="Set EVALOG_WEBHOOK instead to keep it out of the shell's history."
    ),
)


def _settings(options: dict[str, Any]) -> dict[str, Any]:
    settings = given(**options)
    for name in _OPERATORS.keys() & settings.keys():
        if "operator" in settings:
            raise click.UsageError(_ONE_THRESHOLD)
        settings |= {"operator": _OPERATORS[name], "threshold": settings.pop(name)}
    return settings


@click.group()
def alert() -> None:
    """Watch a metric, and call a webhook when it crosses a threshold."""


@alert.command()
@click.argument("name")
@option("--metric", required=True)
@_alert_options
def create(name: str, **options: Any) -> None:
    """Create an alert."""
    if "operator" not in (settings := _settings(options)):
        raise click.UsageError(_ONE_THRESHOLD)
    say(f"Created the alert {name}: {evalog.create_alert(name, **settings).info.condition}")


@alert.command()
@click.argument("name")
@option("--metric")
@_alert_options
def edit(name: str, **options: Any) -> None:
    """Change an alert. --webhook '' removes its webhook."""
    found = evalog.get_alert(name)
    found.update(**_settings(options))
    say(f"Saved the alert {name}: {found.info.condition}")


@alert.command("list")
@as_json
def list_(as_json: bool) -> None:
    """List the alerts."""
    paths = (
        "name",
        "settings.experiment",
        "condition",
        "firing",
        "change_time",
        "settings.paused",
        "has_webhook",
    )
    columns = {path.removeprefix("settings."): attrgetter(path) for path in paths}
    print_list([each.info for each in evalog.list_alerts()], as_json, columns, "No alerts")


@alert.command()
@click.argument("name")
@as_json
def show(name: str, as_json: bool) -> None:
    """Show an alert, and its metric's value now."""
    found = evalog.get_alert(name)
    facts = asdict(found.info) | asdict(found.settings) | {"value": found.value()}
    del facts["settings"]
    (print_json if as_json else print_facts)(facts)


@alert.command()
@click.argument("name")
@as_json
def history(name: str, as_json: bool) -> None:
    """List an alert's firings and recoveries, newest first."""
    columns = {each: attrgetter(each) for each in ("time", "state", "value", "delivery", "attempts", "error")}
    print_list(evalog.get_alert(name).history(), as_json, columns, "It has never fired")


@alert.command()
@click.argument("name")
def pause(name: str) -> None:
    """Stop evaluating an alert for now."""
    evalog.get_alert(name).pause()
    say(f"Paused the alert {name}")


@alert.command()
@click.argument("name")
def resume(name: str) -> None:
    """Evaluate an alert again."""
    evalog.get_alert(name).resume()
    say(f"Resumed the alert {name}")


@alert.command()
@click.argument("name")
def delete(name: str) -> None:
    """Delete an alert and its history."""
    evalog.get_alert(name).delete()
    say(f"Deleted the alert {name}")
