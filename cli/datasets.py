"""`evalog dataset`: datasets as wholes, and their files."""

import shutil
import sys
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import click

import evalog
from evalog.cli import history
from evalog.cli.options import as_json, json_text, key_value, option, write_options
from evalog.cli.output import (
    facts_of,
    fields,
    print_facts,
    print_list,
    print_table,
    print_version,
    progress_bar,
    say,
)

_format = option(
    "--format", metavar="FORMAT", help="jsonl, json, csv, tsv, parquet or xlsx.  [default: by extension]"
)
_tags = option("--tag", "tags", multiple=True, type=key_value, metavar="KEY=VALUE")


@click.group(commands=history.COMMANDS)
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


def _names(lists: tuple[str, ...]) -> list[str]:
    return [name.strip() for names in lists for name in names.split(",") if name.strip()]


@dataset.command("import")
@click.argument("name")
@click.argument("file", type=click.Path(allow_dash=True, path_type=Path))
@_format
@option("--inputs", multiple=True, metavar="COLUMNS", help="Column names, separated by commas.")
@option("--expectations", multiple=True, metavar="COLUMNS")
@option("--tags", multiple=True, metavar="COLUMNS")
@option("--experiment", multiple=True, help="For a dataset that this creates.")
@write_options
def import_(name: str, file: Path, format: str | None, experiment: tuple[str, ...], **options: Any) -> None:
    """Merge FILE (or - for standard input) into a dataset as one version, creating the dataset if need be."""
    from evalog.formats.files import ColumnChoice, RecordFile

    columns = ColumnChoice(*(_names(options.pop(field)) for field in ("inputs", "expectations", "tags")))
    with ExitStack() as stack, ExitStack() as undo:
        if str(file) == "-":
            # The readers need a file that they can look at twice.
            file, format = (
                Path(stack.enter_context(tempfile.TemporaryDirectory())) / "stdin",
                format or "jsonl",
            )
            with file.open("wb") as copy:
                shutil.copyfileobj(sys.stdin.buffer, copy)
        records = RecordFile(file, format, columns)
        try:
            target = evalog.get_dataset(name)
        except evalog.NotFoundError:
            # Reading it through first means that a bad row leaves no trace of a dataset.
            with progress_bar("Checking") as progress:
                for number, _ in enumerate(records):
                    if number % 1000 == 0:
                        progress(records.progress)
            target = evalog.create_dataset(name, experiment, source=f"imported from {file.name}")
            undo.callback(_delete_if_empty, target)
        with progress_bar("Importing") as progress:
            options["message"] = options["message"] or f"Import {file.name}"
            version = target.import_file(records, progress=progress, **options)
        undo.pop_all()
    if records.mapping:
        print_table(("column", "becomes"), records.mapping.items())
    print_version(version)


def _delete_if_empty(created: "evalog.Dataset") -> None:
    with suppress(evalog.UnavailableError):
        if created.version == 0:
            evalog.delete_dataset(created.dataset_id)


@dataset.command()
@click.argument("name")
@click.argument("file", type=click.Path(dir_okay=False, allow_dash=True, path_type=Path), default="-")
@_format
def export(name: str, file: Path, format: str | None) -> None:
    """Write one version to FILE; by default, JSON Lines on standard output."""
    version = evalog.get_dataset(name).at()
    if str(file) == "-":
        return version.export(sys.stdout.buffer, format)
    with progress_bar("Exporting") as progress:
        version.export(file, format, progress)
    return say(f"Wrote {len(version)} records of version {version.version} to {file}")
