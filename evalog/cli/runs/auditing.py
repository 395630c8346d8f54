"""The commands of `evalog run` that audit a run, and the one that tags it."""

from collections.abc import Callable
from typing import Any

import click

import evalog
from evalog.cli.common.options import as_json, key_value, option
from evalog.cli.common.output import print_json, print_list, say
from evalog.schemas.api.run_audit import RunLogEntry


@click.command()
@click.argument("run")
@as_json
def log(run: str, as_json: bool) -> None:
    """Show who started the run, changed its tags and ended it."""
    columns: dict[str, Callable[[RunLogEntry], Any]] = {
        "time": lambda entry: entry.time,
        "actor": lambda entry: entry.actor + ("" if entry.actor_verified else " (unverified)"),
        "action": RunLogEntry.describe_action,
        "tags": RunLogEntry.describe_tags,
    }
    print_list(evalog.get_run(run).log(), as_json, columns, "No entries")


@click.command()
@click.argument("run")
@click.argument("tags", nargs=-1, type=key_value, metavar="[KEY=VALUE]...")
@option("--remove", multiple=True, metavar="KEY")
def tag(run: str, tags: tuple[tuple[str, str], ...], remove: tuple[str, ...]) -> None:
    """Set and remove tags, which are all that can change once a run has ended."""
    found = evalog.get_run(run)
    found.set_tags({**dict(tags), **dict.fromkeys(remove)})
    say(f"Updated the run {found.id}")


@click.command()
@click.argument("run")
@option("--expect", metavar="SEAL", help="A seal that was kept elsewhere, which the run must still have.")
@as_json
def verify(run: str, expect: str | None, as_json: bool) -> None:
    """Replay the log against the tables. Exits with 1 at the first difference."""
    found = evalog.get_run(run)
    result = found.verify(expect)
    if as_json:
        print_json(result)
        return
    erased = f", {result.erased_lines} of them erased" if result.erased_lines else ""
    say(f"The tables match the log for the run {found.id} ({result.lines} lines{erased})")
    if result.seal:
        say(f"Seal: {result.seal}" + (", as expected" if expect else ""))


COMMANDS = [log, tag, verify]
