"""`evalog dataset`, and its commands that create, find, describe and delete datasets."""

from typing import Any

import click

import evalog
from evalog.cli.common.options import as_json, json_text, key_value, option
from evalog.cli.common.output import facts_of, fields, print_facts, print_list, say
from evalog.cli.datasets import files as dataset_files
from evalog.cli.datasets import history
from evalog.cli.datasets.splits import split

_tags = option("--tag", "tags", multiple=True, type=key_value, metavar="KEY=VALUE")


@click.group(commands=[*dataset_files.COMMANDS, *history.COMMANDS, split])
def dataset() -> None:
    """Create, import, export and audit datasets.

    NAME is a name or an id. Where a version is read, NAME@7 and NAME@LABEL choose it.
    """


@dataset.command()
@click.argument("name")
@option("--experiment", multiple=True, help="Created if need be.  [default: Default]")
@_tags
@option("--description", default="")
@option("--source", default="", help="How the dataset was made.")
def create(name: str, experiment: tuple[str, ...], tags: tuple[tuple[str, str], ...], **about: str) -> None:
    """Create an empty dataset."""
    made = evalog.create_dataset(
        name, experiment, dict(tags), description=about["description"], source=about["source"]
    )
    say(f"Created {made.name} ({made.dataset_id})")


@dataset.command("list")
@click.argument("name", required=False)
@_tags
@option("--experiment")
@option("--namespace", metavar="CATALOG.SCHEMA")
@option("--deleted", is_flag=True, help="List the deleted ones instead.")
@as_json
def list_(name: str | None, tags: tuple[tuple[str, str], ...], as_json: bool, **where: Any) -> None:
    """List the datasets whose names contain NAME, last updated first."""
    columns = fields("name", "version", "records", "last_update_time", "last_updated_by", "dataset_id")
    found = evalog.describe_datasets(name, dict(tags), **where)
    print_list(found, as_json, columns, "No datasets")


@dataset.command()
@click.argument("name")
@as_json
def show(name: str, as_json: bool) -> None:
    """Show a dataset's facts and inferred schema."""
    version = evalog.get_dataset(name).at()
    print_facts(facts_of(version.info()) | {"schema": version.infer_schema()}, as_json)


@dataset.command()
@click.argument("name")
@option("--description")
@_tags
@option("--untag", multiple=True, metavar="KEY")
@option("--link", multiple=True, metavar="EXPERIMENT")
@option("--unlink", multiple=True, metavar="EXPERIMENT")
def edit(
    name: str, description: str | None, tags: tuple[tuple[str, str], ...], **lists: tuple[str, ...]
) -> None:
    """Change a dataset's description, tags and experiments."""
    target = evalog.get_dataset(name)
    if lists["link"]:
        target.link_experiments(lists["link"])
    if lists["unlink"]:
        target.unlink_experiments(lists["unlink"])
    if tags or lists["untag"]:
        target.set_tags({**dict(tags), **dict.fromkeys(lists["untag"])})
    if description is not None:
        target.set_description(description)
    say(f"Updated {target.name}")


@dataset.command("set-schema")
@click.argument("name")
@option("--inputs-schema", type=json_text, metavar="JSON")
@option("--expectations-schema", type=json_text, metavar="JSON")
def set_schema(name: str, inputs_schema: Any, expectations_schema: Any) -> None:
    """Replace the JSON Schemas that records must fit. One that is left out is removed."""
    evalog.get_dataset(name).set_json_schemas(inputs=inputs_schema, expectations=expectations_schema)
    say(f"Updated {name}")


@dataset.command()
@click.argument("name")
def delete(name: str) -> None:
    """Free a dataset's name. Its history is kept."""
    dataset_id = evalog.get_dataset(name).dataset_id
    evalog.delete_dataset(name)
    say(f"Deleted {name}. To undo: evalog dataset undelete {dataset_id}")


@dataset.command()
@click.argument("name")
@option("--new-name", help="For when its name has been taken.")
def undelete(name: str, new_name: str | None) -> None:
    """Bring back a deleted dataset."""
    say(f"Undeleted {evalog.undelete_dataset(name, new_name=new_name).name}")
