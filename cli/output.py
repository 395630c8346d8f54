"""Printing. Users' text is shown as text: never as markup, and never as terminal control codes."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import Any, TypeVar

import click
import msgspec

from evalog.schemas.api.datasets import Version
from evalog.schemas.values import dumps

Item = TypeVar("Item")

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str, *, multiline: bool = False) -> str:
    return _CONTROL.sub(lambda found: "\n" if multiline and found[0] == "\n" else ascii(found[0])[1:-1], text)


def shown(value: Any) -> str:
    if value is None or value in ({}, []):
        return ""
    if isinstance(value, datetime):
        return f"{value.astimezone():%Y-%m-%d %H:%M:%S}"
    if isinstance(value, float):
        return f"{value:.6g}"
    return printable(value if isinstance(value, str) else dumps(value))


def say(text: str, *, err: bool = False) -> None:
    click.echo(printable(text), err=err)


def print_json(value: Any) -> None:
    click.echo(msgspec.json.format(dumps(value)))


def print_table(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Fitted to a terminal; anywhere else nothing is cut."""
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    table = Table(
        *(Column(Text(printable(name)), overflow="fold") for name in columns), box=None, pad_edge=False
    )
    for row in rows:
        table.add_row(*(Text(shown(value)) for value in row))
    Console(width=None if sys.stdout.isatty() else 100_000).print(table)


def print_list(
    items: Iterable[Item], as_json: bool, columns: Mapping[str, Callable[[Item], Any]], empty: str
) -> None:
    items = list(items)
    if as_json:
        print_json(items)
    elif items:
        print_table(list(columns), ([value(item) for value in columns.values()] for item in items))
    else:
        click.echo(empty, err=True)


def print_facts(facts: Mapping[str, Any]) -> None:
    width = max(map(len, facts))
    for name, value in facts.items():
        if text := shown(value):
            say(f"{name:<{width}}  {text}")


def counts_of(version: Version) -> str:
    counts = {"added": version.added, "updated": version.updated, "removed": version.removed}
    return ", ".join(f"{number} {what}" for what, number in counts.items() if number)


def print_version(version: Version) -> None:
    counts = counts_of(version)
    say(f"Version {version.number}: {counts}" if counts else f"No change; still at version {version.number}")
    if version.skipped:
        say(
            f"{version.skipped} left alone: they are as in the version that this edit is based on, and their "
            "records have changed since. To change those, export again."
        )


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[float], object]]:
    """Gives a function that takes the share done. The bar shows only on a terminal."""
    from rich.console import Console
    from rich.progress import Progress

    with Progress(
        console=Console(stderr=True), transient=True, redirect_stdout=False, disable=not sys.stderr.isatty()
    ) as progress:
        task = progress.add_task(label, total=1)
        yield lambda share: progress.update(task, completed=share)
