"""Printing for commands. Users' text is never interpreted as markup or as terminal control codes."""

import re
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from operator import attrgetter
from typing import Any, TypeVar

import click
import msgspec

from evalog.schemas.api.datasets import Version
from evalog.schemas.values import dumps

Item = TypeVar("Item")

_WRAPPED_WIDTH = 20
_ID = re.compile(r"([a-z]+-)?[0-9a-f]{32}")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str, *, multiline: bool = False) -> str:
    """Escapes the characters that a terminal would act on. With `multiline`, line breaks are kept."""
    return _CONTROL.sub(lambda found: "\n" if multiline and found[0] == "\n" else ascii(found[0])[1:-1], text)


def shown(value: Any) -> str:
    """Formats a value for a cell of a table."""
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
    """Prints rows in aligned columns.

    On a terminal, long text wraps to fit. If the table is still too wide, each row is printed as a list of names
    and values.
    """
    from rich.cells import cell_len

    lines = [list(map(printable, columns)), *([shown(value) for value in row] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    if sys.stdout.isatty() and sum(widths) + 2 * (len(widths) - 1) > shutil.get_terminal_size().columns:
        _print_wrapped(lines[0], lines[1:])
        return
    # The columns are padded by hand, because Rich takes a second to lay out 5,000 rows.
    for line in lines:
        padded = (text + " " * (width - cell_len(text)) for text, width in zip(line, widths, strict=True))
        click.echo("  ".join(padded).rstrip())


def _print_wrapped(columns: list[str], cells: list[list[str]]) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    console = Console()
    table, needed = Table(box=None, pad_edge=False), 0
    for name, *texts in zip(columns, *cells, strict=True):
        width = max(map(len, (name, *texts)))
        # An id is never wrapped, so that it can be copied.
        whole = width <= _WRAPPED_WIDTH or any(map(_ID.fullmatch, texts))
        needed += 2 + (width if whole else _WRAPPED_WIDTH)
        table.add_column(Text(name), overflow="fold", no_wrap=whole)
    if needed - 2 > console.width:
        for row in cells:
            print_facts(dict(zip(columns, row, strict=True)))
            say("")
        return
    for row in cells:
        table.add_row(*map(Text, row))
    with console.capture() as drawn:
        console.print(table)
    # click does the printing, because it writes UTF-8 even where the locale claims to be ASCII.
    for line in drawn.get().splitlines():
        click.echo(line.rstrip())


def fields(*paths: str) -> dict[str, Callable[[Any], Any]]:
    """Returns columns for `print_list`, each of which reads a dict key or an attribute.

    A column's heading is the last part of its path, so "settings.title" is headed "title".
    """
    return {path.rpartition(".")[2]: partial(_field, path) for path in paths}


def _field(path: str, item: Any) -> Any:
    return item[path] if isinstance(item, dict) else attrgetter(path)(item)


def print_list(
    items: Iterable[Item], as_json: bool, columns: Mapping[str, Callable[[Item], Any]], empty: str
) -> None:
    """Prints the items as JSON or as a table. If there are none for the table, `empty` goes to standard error."""
    items = list(items)
    if as_json:
        print_json(items)
    elif items:
        print_table(list(columns), ([value(item) for value in columns.values()] for item in items))
    else:
        click.echo(empty, err=True)


def facts_of(*parts: msgspec.Struct) -> dict[str, Any]:
    """Merges the fields of the structs into one dict. A `settings` field is replaced by its own fields."""
    facts: dict[str, Any] = {}
    for part in parts:
        for name, value in msgspec.structs.asdict(part).items():
            facts |= (
                facts_of(value) if name == "settings" else {name: None if value is msgspec.UNSET else value}
            )
    return facts


def print_facts(facts: Mapping[str, Any], as_json: bool = False) -> None:
    """Prints each name and value on a line, and leaves out empty values."""
    if as_json:
        print_json(facts)
        return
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


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[float], object]]:
    """Yields a function to call with the fraction done. The bar is shown only on a terminal."""
    from rich.console import Console
    from rich.progress import Progress

    with Progress(
        console=Console(stderr=True), transient=True, redirect_stdout=False, disable=not sys.stderr.isatty()
    ) as progress:
        task = progress.add_task(label, total=1)
        yield lambda share: progress.update(task, completed=share)
