"""`evalog dashboard`: an experiment's panels."""

from typing import Any

import click

import evalog
from evalog.cli.common.options import as_json, given, option, since_until, together
from evalog.cli.common.output import fields, print_json, print_list, print_table, say
from evalog.schemas.api.monitoring import value_text

_panel_options = together(
    option("--aggregate", help="mean, sum, count, min, max, or a percentile such as p95."),
    option("--filter", help="Which traces.  [default: all]"),
    option("--group-by", metavar="FIELD"),
    option("--chart", type=click.Choice(["line", "bar"])),
)


@click.group()
def dashboard() -> None:
    """Show an experiment's dashboard, and save panels on it."""


@dashboard.command()
@click.argument("experiment")
@since_until
@option("--filter", help="Which traces.  [default: all]")
@option("--group-by", metavar="FIELD", help="Splits the series that --json prints.")
@as_json
def show(experiment: str, as_json: bool, **view: Any) -> None:
    """Show each panel's figure (by default, for the last hour). --json has the series too."""
    shown = evalog.get_dashboard(experiment, **given(**view))
    if as_json:
        print_json(shown)
        return
    rows = [
        (
            panel.title,
            None if panel.value is None else value_text(panel.value, panel.unit),
            panel.unit if panel.unit in ("ms", "usd") else "",
            panel.error or panel.summary,
            panel.note,
        )
        for panel in shown.panels
    ]
    print_table(("panel", "value", "unit", "of the range", "note"), rows)
    for note in shown.notes:
        say(note)


@dashboard.command()
@click.argument("experiment")
@as_json
def panels(experiment: str, as_json: bool) -> None:
    """List the saved panels."""
    names = ("title", "metric", "aggregate", "filter", "group_by", "chart")
    columns = fields(*(f"settings.{name}" for name in names))
    print_list(evalog.list_panels(experiment), as_json, columns, "No saved panels")


@dashboard.command()
@click.argument("experiment")
@click.argument("title")
@option("--metric", required=True)
@_panel_options
def add(experiment: str, title: str, **settings: Any) -> None:
    """Save a panel."""
    evalog.add_panel(experiment, title, **given(**settings))
    say(f"Added the panel {title}")


@dashboard.command()
@click.argument("experiment")
@click.argument("panel")
@option("--title")
@option("--metric")
@_panel_options
def edit(experiment: str, panel: str, **changes: Any) -> None:
    """Change a saved panel. An empty value clears a setting."""
    say(f"Saved the panel {evalog.update_panel(experiment, panel, **given(**changes)).settings.title}")


@dashboard.command()
@click.argument("experiment")
@click.argument("panel")
def remove(experiment: str, panel: str) -> None:
    """Remove a saved panel."""
    evalog.delete_panel(experiment, panel)
    say(f"Removed the panel {panel}")
