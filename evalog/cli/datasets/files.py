"""`evalog dataset import` and `evalog dataset export`."""

import shutil
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import click

import evalog
from evalog.cli.common.options import as_json, edit_options, option
from evalog.cli.common.output import facts_of, print_json, print_table, progress_bar, say
from evalog.cli.datasets.import_reports import print_imported, print_preview
from evalog.schemas.api.importing import ImportPreview, OnDisagreement

if TYPE_CHECKING:
    from evalog.formats.files import RecordFile

# The status by which shells report an end by Ctrl+C.
_INTERRUPTED = 130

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
@option("--outputs", multiple=True, metavar="COLUMNS", help="What an app answered.")
@option("--tags", multiple=True, metavar="COLUMNS")
@option(
    "--map",
    multiple=True,
    metavar="COLUMN=PLACE",
    help="Put one column in a place such as expected_response, inputs.question, outputs or ignored.",
)
@option("--experiment", multiple=True, help="For a dataset that this creates.")
@option(
    "--on-disagreement",
    type=click.Choice(get_args(OnDisagreement)),
    default="refuse",
    help="Of rows that have the same inputs and other answers, which to keep.",
)
@option("--dry-run", is_flag=True, help="Show what the import would do, and store nothing.")
@edit_options
@as_json
def import_(
    name: str,
    file: Path,
    format: str | None,
    experiment: tuple[str, ...],
    dry_run: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Merge FILE (or - for standard input) into a dataset as one version, creating the dataset if need be.

    With --dry-run, the exit status is 1 if the import would be refused.
    """
    from evalog.formats.files import ColumnChoice, RecordFile, parse_pairs

    columns = ColumnChoice(
        inputs=_names(options.pop("inputs")),
        expectations=_names(options.pop("expectations")),
        outputs=_names(options.pop("outputs")),
        tags=_names(options.pop("tags")),
        mapping=parse_pairs(options.pop("map")),
    )
    with ExitStack() as stack:
        if str(file) == "-":
            # Standard input is copied to a file, because the readers go through their input more than once.
            file, format = (
                Path(stack.enter_context(tempfile.TemporaryDirectory())) / "stdin",
                format or "jsonl",
            )
            with file.open("wb") as copy:
                shutil.copyfileobj(sys.stdin.buffer, copy)
        records = RecordFile(file, format, columns)
        options["message"] = options["message"] or f"Import {file.name}"
        act = evalog.preview_import if dry_run else evalog.import_dataset
        try:
            with progress_bar("Checking" if dry_run else "Importing") as progress:
                result = act(name, records, experiment, progress=progress, **options)
        except KeyboardInterrupt as interrupt:
            say(f"Interrupted; {str(interrupt) or 'nothing was imported'}.", err=True)
            sys.exit(_INTERRUPTED)
    if as_json:
        print_json(facts_of(result) | {"mapping": records.mapping, "remarks": records.remarks})
    else:
        _print_mapping(records)
    if isinstance(result, ImportPreview):
        if not as_json:
            print_preview(result, options["on_disagreement"])
        if result.problem:
            raise evalog.EvalogError(f"the import would be refused: {result.problem}")
    elif not as_json:
        print_imported(result, options["on_disagreement"])


def _print_mapping(records: "RecordFile") -> None:
    if records.mapping:
        print_table(("column", "becomes"), records.mapping.items())
    for remark in records.remarks:
        say(remark)
    if records.mapping and records.remarks:
        say("To put a column elsewhere, add --map COLUMN=PLACE, such as --map COLUMN=inputs.")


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
