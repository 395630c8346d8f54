"""The commands of `evalog dataset` that read and use its history."""

from collections.abc import Callable
from typing import Any

import click

import evalog
from evalog.cli.common.options import as_json, message, option, write_options
from evalog.cli.common.output import (
    counts_of,
    fields,
    print_json,
    print_list,
    print_version,
    printable,
    say,
    shown,
)
from evalog.schemas.api.datasets import Change, FieldBlame, LogEntry, RecordEvent, Version
from evalog.schemas.records import flatten
from evalog.schemas.values import dumps

_MARKS = {"added": ("+", "green"), "updated": ("~", "yellow"), "removed": ("-", "red")}


def _who(event: Version | LogEntry) -> str:
    return event.actor if event.actor_verified else f"{event.actor} (unverified)"


def _what(entry: LogEntry) -> str:
    if entry.action == "label":
        return f"label {entry.detail} " + ("removed" if entry.target is None else f"-> {entry.target}")
    counts = counts_of(entry.version) if entry.version else entry.detail
    return {"edit": counts, "restore": f"restore {entry.target}: {counts}"}.get(
        entry.action, f"{entry.action} {counts}"
    )


@click.command()
@click.argument("name")
@option("--record", metavar="ID", help="Show the history of one record, oldest first.")
@option("--limit", "-n", type=click.IntRange(1))
@as_json
def log(name: str, record: str | None, limit: int | None, as_json: bool) -> None:
    """Show what has happened to a dataset, newest first."""
    dataset = evalog.get_dataset(name)
    if record:
        return _print_record_history(dataset.record_history(record), as_json)
    columns: dict[str, Callable[[LogEntry], Any]] = {
        "version": lambda entry: entry.version and entry.version.number,
        "time": lambda entry: entry.time,
        "by": _who,
        "via": lambda entry: entry.version and entry.version.origin,
        "what": _what,
        "message": lambda entry: entry.message,
    }
    return print_list(dataset.log(limit), as_json, columns, "")


def _print_record_history(events: list[RecordEvent], as_json: bool) -> None:
    if as_json:
        return print_json(events)
    for event in events:
        version = event.version
        say(f"Version {version.number}, {shown(version.time)}, {_who(version)}, source {dumps(event.source)}")
        _print_change(event)
    return None


def _print_change(change: Change) -> None:
    mark, colour = _MARKS[change.kind]
    click.secho(printable(f"{mark} {change.dataset_record_id}"), fg=colour, bold=True)
    sides = (("-", "red", flatten(change.before)), ("+", "green", flatten(change.after)))
    for field in change.fields:
        for mark, colour, values in sides:
            if field in values:
                click.secho(printable(f"    {mark} {field}: {dumps(values[field])}"), fg=colour)


@click.command()
@click.argument("name")
@click.argument("old", required=False)
@click.argument("new", required=False)
@as_json
def diff(name: str, old: str | None, new: str | None, as_json: bool) -> None:
    """Show how two versions differ, field by field.

    NEW is the newest version by default, and OLD the one before it.
    """
    version = evalog.get_dataset(name).at(new)
    changes = version.iter_diff(max(version.version - 1, 0) if old is None else old)
    if as_json:
        return print_json(list(changes))
    for change in changes:
        _print_change(change)
    return None


@click.command()
@click.argument("name")
@click.argument("record_id")
@as_json
def blame(name: str, record_id: str, as_json: bool) -> None:
    """Show who last set each field of a record."""
    columns: dict[str, Callable[[FieldBlame], Any]] = {
        "field": lambda each: each.field,
        "version": lambda each: each.version.number,
        "time": lambda each: each.version.time,
        "by": lambda each: _who(each.version),
        "source": lambda each: each.source,
        "value": lambda each: dumps(each.value),
    }
    print_list(
        evalog.get_dataset(name).blame(record_id).values(), as_json, columns, "The record has no fields"
    )


@click.command()
@click.argument("name")
@click.argument("version")
@write_options
def restore(name: str, version: str, **options: Any) -> None:
    """Make a new version with the records of an earlier one."""
    print_version(evalog.get_dataset(name).restore(version, **options))


@click.command()
@click.argument("name")
@click.argument("label", required=False)
@click.argument("version", required=False)
@option("--delete", is_flag=True, help="Remove the label.")
@message
@as_json
def label(
    name: str, label: str | None, version: str | None, delete: bool, message: str | None, as_json: bool
) -> None:
    """Point LABEL at VERSION (by default the newest). With no LABEL, list the labels."""
    dataset = evalog.get_dataset(name)
    if label is None:
        labels = [{"label": key, "version": number} for key, number in dataset.labels.items()]
        print_list(labels, as_json, fields("label", "version"), "No labels")
    elif delete:
        dataset.delete_label(label, message=message)
        say(f"Removed the label {label}")
    else:
        dataset.set_label(label, version, message=message)
        say(f"{dataset.name}@{label} is version {dataset.labels[label]}")


@click.command()
@click.argument("name")
@option("--expect", metavar="CHAIN", help="A chain value kept elsewhere, which today's history must extend.")
@as_json
def verify(name: str, expect: str | None, as_json: bool) -> None:
    """Replay the log against the tables. Exits with 1 at the first difference."""
    result = evalog.get_dataset(name).verify(expect)
    if as_json:
        return print_json(result)
    say(f"The tables match the log up to version {result.version} ({result.records} records)")
    if result.expected_version is not None:
        say(f"The history extends the expected chain, which is that of version {result.expected_version}")
    return say(f"Chain: {result.chain}")


COMMANDS = [log, diff, blame, restore, label, verify]
