"""`evalog token`, `evalog grant` and `evalog whoami`."""

from operator import attrgetter
from typing import Any, get_args

import click

import evalog
from evalog.cli.common.options import as_json, option, together
from evalog.cli.common.output import fields, print_facts, print_json, print_list, printable, say
from evalog.schemas.api.access import AuditEntry, TokenInfo
from evalog.schemas.events.access import Right

_one_grant = together(
    click.argument("principal"),
    click.argument("right", type=click.Choice(get_args(Right)), metavar="RIGHT"),
    # These two are not read from the environment. A variable set for other commands must not change a grant.
    click.option("--namespace", help="CATALOG.SCHEMA, CATALOG.* or *."),
    click.option("--experiment", help="A name, or *."),
)


def _kind(info: TokenInfo) -> str:
    return f"ingest to {', '.join(info.experiments)}" if info.experiments else info.kind


@click.group()
def token() -> None:
    """Create, list and revoke tokens. The server keeps only their hashes."""


@token.command()
@click.argument("principal")
@option("--service", is_flag=True, help="It is for a program, not a person.")
@option("--ingest", multiple=True, metavar="EXPERIMENT", help="It can only send traces and feedback there.")
@option("--expires-in", metavar="DURATION", help="Such as 90d.  [default: never]")
@option("--description", default="", help="Where it is used.")
@as_json
def create(principal: str, as_json: bool, **options: Any) -> None:
    """Print a new token for PRINCIPAL, a name that you choose. It has that name's grants."""
    issued = evalog.create_token(principal, **options)
    if as_json:
        return print_json(issued)
    click.echo(printable(f"Created {issued.info.token_id} for {principal}. It is shown only now:"), err=True)
    return say(issued.token)


@token.command("list")
@as_json
def list_tokens(as_json: bool) -> None:
    """List your tokens or, for an admin, all."""
    columns: dict[str, Any] = {
        "id": attrgetter("token_id"),
        "principal": attrgetter("principal"),
        "kind": _kind,
        "status": attrgetter("status"),
        "created": attrgetter("create_time"),
        "expires": attrgetter("expire_time"),
        "description": attrgetter("description"),
    }
    print_list(evalog.list_tokens(), as_json, columns, "No tokens")


@token.command()
@click.argument("token_id")
def revoke(token_id: str) -> None:
    """End a token on every server."""
    say(f"Revoked {token_id} of {evalog.revoke_token(token_id).principal}")


@click.group()
def grant() -> None:
    """Give and take rights.

    \b
    On a namespace:    read, write, create or manage
    On an experiment:  read, write or manage
    On the server:     run_code, monitor, configure or admin
    """


@grant.command()
@_one_grant
def add(principal: str, right: Right, **place: str | None) -> None:
    """Give PRINCIPAL a RIGHT on a namespace, on an experiment or, with neither, on the server."""
    say(f"{principal} has {evalog.add_grant(principal, right, **place).describe()}")


@grant.command()
@_one_grant
def remove(principal: str, right: Right, **place: str | None) -> None:
    """Take back a grant, named as it was given."""
    say(f"Removed {principal}'s grant of {evalog.remove_grant(principal, right, **place).describe()}")


@grant.command("list")
@as_json
def list_grants(as_json: bool) -> None:
    """List your grants, and those on whatever you manage."""
    columns = fields("principal", "right", "namespace", "experiment")
    print_list(evalog.list_grants(), as_json, columns, "No grants")


def _subject(entry: AuditEntry) -> str:
    if entry.grant:
        return f"{entry.grant.principal}: {entry.grant.describe()}"
    assert entry.token
    return f"{entry.token.principal}: {entry.token.token_id} ({_kind(entry.token)})"


@grant.command()
@as_json
def audit(as_json: bool) -> None:
    """List who changed tokens and grants, newest first."""
    columns = fields("time", "actor", "action")
    print_list(evalog.access_audit(), as_json, columns | {"subject": _subject}, "No changes")


@click.command()
@as_json
def whoami(as_json: bool) -> None:
    """Show who the server takes you for."""
    identity = evalog.whoami()
    if as_json:
        return print_json(identity)
    return print_facts(
        {
            "name": identity.name if identity.verified else f"{identity.name} (no token, so unverified)",
            "rights on the server": ", ".join(identity.rights),
            "sends to": ", ".join(identity.sends_to),
        }
    )
