"""`evalog dataset import` and `evalog dataset export`."""

import shutil
import sys
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import click

import evalog
from evalog.cli.common.options import edit_options, option
from evalog.cli.common.output import print_table, print_version, progress_bar, say

_format = option(
    "--format", metavar="FORMAT", help="jsonl, json, csv, tsv, parquet or xlsx.  [default: by extension]"
)


def _names(lists: tuple[str, ...]) -> list[str]:
    return [name.strip() for names in lists for name in names.split(",") if name.strip()]


@click.command("import")
@click.argument("name")
@click.argument("file", type=click.Path(allow_dash=True, path_type=Path))
@_format
@option("--inputs", multiple=True, metavar="COLUMNS", help="Column names, separated by commas.")
@option("--expectations", multiple=True, metavar="COLUMNS")
@option("--tags", multiple=True, metavar="COLUMNS")
@option("--experiment", multiple=True, help="For a dataset that this creates.")
@edit_options
def import_(name: str, file: Path, format: str | None, experiment: tuple[str, ...], **options: Any) -> None:
    """Merge FILE (or - for standard input) into a dataset as one version, creating the dataset if need be."""
    from evalog.formats.files import ColumnChoice, RecordFile

    columns = ColumnChoice(
        inputs=_names(options.pop("inputs")),
        expectations=_names(options.pop("expectations")),
        tags=_names(options.pop("tags")),
    )
    with ExitStack() as stack, ExitStack() as undo:
        if str(file) == "-":
            # Standard input is copied to a file, because the readers go through their input more than once.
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
            # The whole file is checked first, so that a bad row does not leave an empty dataset behind.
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


@click.command()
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


COMMANDS = [import_, export]
