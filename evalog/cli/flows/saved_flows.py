"""The commands of `evalog flow` for the flows that the server keeps."""

from pathlib import Path

import click

import evalog
from evalog.cli.common.options import as_json, message, option
from evalog.cli.common.output import fields, print_list, say


@click.command()
@click.argument("folder")
@option("--name", "-n", help="[default: the folder's]")
@message
@option("--base-version", type=int, help="Fail unless this is still the newest version.")
def push(folder: str, name: str | None, message: str | None, base_version: int | None) -> None:
    """Save a folder on the server, as a new flow or its next version."""
    flow = evalog.save_flow(folder, name, message=message or "", base_version=base_version)
    say(f"{flow.name} is at version {flow.version}")


@click.command()
@click.argument("name")
@click.argument("folder", type=click.Path(path_type=Path))
@option("--flow-version", type=int, help="[default: the newest]")
def pull(name: str, folder: Path, flow_version: int | None) -> None:
    """Write a flow of the server into a new folder."""
    flow = evalog.get_saved_flow(name)
    flow.pull(folder, version := flow_version or flow.version)
    say(f"Wrote version {version} of {flow.name} to {folder}")


@click.command()
@click.argument("name", required=False)
@as_json
def saved(name: str | None, as_json: bool) -> None:
    """List the server's flows, or the versions of NAME."""
    if name:
        columns = fields("version", "time", "saved_by", "message")
        return print_list(evalog.get_saved_flow(name).versions(), as_json, columns, "")
    kept = [each.info for each in evalog.list_saved_flows() if each.info.owner]
    columns = fields("name", "version", "owner", "shared", "update_time", "description")
    return print_list(kept, as_json, columns, "No saved flows")


@click.command()
@click.argument("name")
@option("--private", is_flag=True, help="Stop sharing it.")
def share(name: str, private: bool) -> None:
    """Let others see a flow of the server."""
    evalog.get_saved_flow(name).share(not private)
    say(f"{name} is {'private' if private else 'shared'}")


@click.command()
@click.argument("name")
def delete(name: str) -> None:
    """Delete a flow of the server. Its runs stay."""
    evalog.get_saved_flow(name).delete()
    say(f"Deleted the flow {name}")


COMMANDS = [push, pull, saved, share, delete]
