"""`evalog flow`, and its commands that work on local flow folders."""

import sys
from typing import Any

import click

from evalog.cli.common.options import as_json, given, option, together
from evalog.cli.common.output import fields, print_facts, print_list, say
from evalog.cli.common.promptflow_syntax import PairsCommand, pairs
from evalog.cli.flows import saved_flows
from evalog.cli.runs.creation import execution_options
from evalog.evaluation.batch.flow_run import try_flow
from evalog.flows.execution.pool import check_code
from evalog.flows.loading.flow import clone_flow, gallery_names, init_flow, load_flow
from evalog.sdk.administration.connections import connection_lookup

_folder = together(
    click.argument("folder", required=False), option("--flow", "--source", "flow", help="The same as FOLDER.")
)
_variant = option("--variant", metavar="${NODE.ID}")


@click.group(commands=saved_flows.COMMANDS)
def flow() -> None:
    """Create, check and try flows, and keep them on the server."""


@flow.command()
@_folder
def init(folder: str | None, flow: str | None) -> None:
    """Write a small evaluation flow to start from."""
    if not (target := folder or flow):
        raise click.UsageError("name the folder to create")
    say(f"Created {init_flow(target).path}")


@flow.command()
@_folder
@_variant
def validate(folder: str | None, flow: str | None, variant: str | None) -> None:
    """Check the graph, and load the tools and templates."""
    loaded = load_flow(folder or flow or ".", variant)
    connections = check_code(loaded)
    say(
        f"{loaded.name} is valid"
        + (f"; it uses the connections {', '.join(connections)}" if connections else "")
    )


@flow.command(cls=PairsCommand)
@_folder
@pairs("--inputs", help="Those left out take their defaults.")
@_variant
@execution_options
@as_json
def test(folder: str | None, flow: str | None, inputs: dict[str, str], as_json: bool, **options: Any) -> None:
    """Run one line and aggregate it. Nothing is stored."""
    loaded = load_flow(folder or flow or ".", options["variant"])
    line, run = try_flow(
        loaded.with_connection(options["connection"], options["model"]),
        inputs,
        connections=connection_lookup(None),
        **given(environment=options["environment_variables"], timeout=options["timeout"]),
    )
    facts = {
        "status": line.status,
        "outputs": line.outputs,
        "metrics": run.metrics,
        "error": line.error or run.error,
    }
    print_facts(facts, as_json)
    sys.exit(run.status != "completed")


@flow.command()
@click.argument("source")
@click.argument("folder")
def clone(source: str, folder: str) -> None:
    """Copy a flow, such as gallery/groundedness, into a new folder."""
    say(f"Created {clone_flow(source, folder).path}")


@flow.command("list")
@as_json
def list_(as_json: bool) -> None:
    """List the gallery."""
    flows = (
        {
            "name": each.name,
            "inputs": list(each.definition.inputs),
            "description": each.definition.description,
        }
        for each in map(load_flow, gallery_names())
    )
    print_list(flows, as_json, fields("name", "inputs", "description"), "No flows")
