"""`evalog connection`: the addresses of models and other services, and their keys."""

import sys
from pathlib import Path
from typing import Any

import click

import evalog
from evalog.cli.common.options import as_json, option, together
from evalog.cli.common.output import facts_of, fields, print_facts, print_list, printable, say
from evalog.cli.common.promptflow_syntax import PairsCommand, pairs, read_declaration

_values = together(
    click.argument("name", required=False),
    option("--name", "-n", "named", help="The same as NAME."),
    option(
        "--file", "-f", type=click.Path(dir_okay=False, path_type=Path), help="A prompt flow connection file."
    ),
    pairs("--set", "settings", help="Such as base_url=URL."),
    option("--secret", "asked", multiple=True, metavar="KEY", help="Read from a prompt or standard input."),
)


def _ask(key: str) -> str:
    if sys.stdin.isatty():
        return str(click.prompt(printable(key), hide_input=True, err=True))
    if not (value := sys.stdin.readline().strip()):
        raise click.UsageError(f"no value for {key!r} on standard input")
    return value


def _declared(
    name: str | None, named: str | None, file: Path | None, settings: dict[str, str], asked: tuple[str, ...]
) -> tuple[str, str | None, dict[str, Any]]:
    """Combines the connection file with the flags, and asks for the values that are to be typed in.

    Returns the connection's name, its type, and a dict of its settings in which "secrets" holds the secrets.
    """
    values = read_declaration(file)
    sections = [values.pop(section, {}) for section in ("configs", "secrets")]
    if not all(isinstance(section, dict) for section in sections):
        raise click.UsageError("configs and secrets must be mappings")
    values |= sections[0]
    secrets = {key: str(value) for key, value in sections[1].items()}
    for key, value in settings.items():
        is_secret = key in secrets or key.startswith("secrets.")
        (secrets if is_secret else values)[key.removeprefix("secrets.").removeprefix("configs.")] = value
    for key in asked:
        values.pop(key, None)
        secrets[key] = "<asked>"
    # Prompt flow's files hold a placeholder such as <user-input> where a value is to be asked for.
    for section in (values, secrets):
        for key, value in section.items():
            if isinstance(value, str) and value.startswith("<") and value.endswith(">"):
                section[key] = _ask(key)
    in_file = values.pop("name", None)
    if not (chosen := name or named or in_file):
        raise click.UsageError("name the connection")
    return chosen, values.pop("type", None), values | {"secrets": secrets}


@click.group()
def connection() -> None:
    """Store the addresses and keys that flows use. Secrets are never shown."""


@connection.command(cls=PairsCommand)
@_values
@option("--type", "kind", help="open_ai, azure_open_ai, custom…  [default: open_ai]")
def create(kind: str | None, **given: Any) -> None:
    """Create a connection."""
    name, declared_kind, values = _declared(**given)
    made = evalog.create_connection(name, kind or declared_kind or "open_ai", **values)
    say(f"Created the connection {made.name}")


@connection.command(cls=PairsCommand)
@_values
def update(**given: Any) -> None:
    """Change the keys given."""
    name, _, values = _declared(**given)
    say(f"Updated the connection {evalog.update_connection(name, **values).name}")


@connection.command("list")
@as_json
def list_(as_json: bool) -> None:
    """List the connections."""
    columns = fields("name", "type", "configs", "secrets")
    print_list(evalog.list_connections(), as_json, columns, "No connections")


@connection.command()
@click.argument("name")
@as_json
def show(name: str, as_json: bool) -> None:
    """Show a connection's settings, and the names of its secrets."""
    print_facts(facts_of(evalog.get_connection(name)), as_json)


@connection.command()
@click.argument("name")
def delete(name: str) -> None:
    """Delete a connection."""
    evalog.delete_connection(name)
    say(f"Deleted the connection {name}")
