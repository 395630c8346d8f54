"""`evalog record`: the commands that list and edit a dataset's records."""

from typing import Any

import click

import evalog
from evalog.cli.common.options import (
    as_json,
    edit_options,
    given,
    json_or_text,
    json_text,
    key_value,
    option,
    together,
)
from evalog.cli.common.output import fields, print_list, print_version

_content = together(
    option("--inputs", type=json_text, metavar="JSON"),
    option("--expectations", type=json_text, metavar="JSON"),
    option("--outputs", type=json_or_text, metavar="VALUE"),
    option("--tags", type=json_text, metavar="JSON"),
    option("--source", type=json_text, metavar="JSON"),
)


@click.group()
def record() -> None:
    """Add, edit and delete a dataset's records."""


@record.command("list")
@click.argument("dataset")
@option("--filter", help="Such as \"tags.team = 'cx' AND expectations IS NULL\".")
@option("--search", help="Text to find anywhere in a record.")
@option("--sort", metavar="[-]FIELD")
@option("--limit", "-n", type=click.IntRange(1), default=100)
@as_json
def list_(dataset: str, filter: str | None, as_json: bool, **query: Any) -> None:
    """List the records of DATASET or DATASET@VERSION."""
    columns = fields("dataset_record_id", "inputs", "expectations", "outputs", "tags")
    print_list(evalog.get_dataset(dataset).records(filter, **query), as_json, columns, "No records")


@record.command()
@click.argument("dataset")
@_content
@option("--id", "dataset_record_id", help="[default: generated]")
@edit_options
def add(dataset: str, **content: Any) -> None:
    """Add a record, or merge into the one that has its inputs."""
    options = {
        name: content.pop(name) for name in ("message", "expected_version", "base_version", "on_conflict")
    }
    print_version(evalog.get_dataset(dataset).merge_records([given(**content)], **options))


@record.command()
@click.argument("dataset")
@click.argument("record_id")
@_content
@edit_options
def update(dataset: str, record_id: str, **content: Any) -> None:
    """Replace the fields given."""
    print_version(evalog.get_dataset(dataset).update_record(record_id, **given(**content)))


@record.command()
@click.argument("dataset")
@click.argument("record_ids", nargs=-1, required=True)
@option("--expectation", multiple=True, type=key_value, metavar="KEY=VALUE", help="VALUE is text.")
@option("--tag", multiple=True, type=key_value, metavar="KEY=VALUE")
@option("--remove", multiple=True, metavar="tags.KEY|expectations.KEY")
@edit_options
def patch(dataset: str, record_ids: tuple[str, ...], expectation: Any, tag: Any, **options: Any) -> None:
    """Set and remove single keys."""
    print_version(
        evalog.get_dataset(dataset).patch_records(
            record_ids, expectations=dict(expectation), tags=dict(tag), **options
        )
    )


@record.command()
@click.argument("dataset")
@click.argument("record_ids", nargs=-1, required=True)
@edit_options
def delete(dataset: str, record_ids: tuple[str, ...], **options: Any) -> None:
    """Delete records, as one version."""
    print_version(evalog.get_dataset(dataset).delete_records(record_ids, **options))
