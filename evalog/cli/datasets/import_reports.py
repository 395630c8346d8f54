"""Printing what an import would do, and what it did."""

from evalog.cli.common.output import print_table, print_version, say
from evalog.formats.repeated_rows import describe_disagreements
from evalog.schemas.api.importing import ImportPreview, OnDisagreement
from evalog.schemas.notes import describe_notes
from evalog.sdk.datasets.importing import ImportedVersion

_KEPT = {
    "first": "The later row of each pair is left out.",
    "last": "The earlier row of each pair is left out.",
}
_SIGNS = {"added": "+", "updated": "~", "removed": "-"}


def _counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def print_preview(preview: ImportPreview, on_disagreement: OnDisagreement) -> None:
    """It leaves the `problem` to the caller."""
    say(f"Dry run of {_counted(preview.rows, 'row')} against version {preview.version}; nothing was stored.")
    if not preview.problem:
        say(
            f"Records: {preview.added} added, {preview.updated} updated, "
            f"{preview.unchanged} unchanged, {preview.removed} removed"
        )
        columns = (preview.fields_added, preview.fields_changed, preview.fields_removed)
        if fields := sorted({field for counts in columns for field in counts}):
            rows = ([field, *(counts.get(field) for counts in columns)] for field in fields)
            print_table(("field of updated records", "added", "changed", "removed"), rows)
        _print_examples(preview)
        for line in describe_notes(preview).splitlines():
            say(line)
    _print_repeats(preview, on_disagreement)


def print_imported(version: ImportedVersion, on_disagreement: OnDisagreement) -> None:
    print_version(version)
    if version.unchanged and (version.added or version.updated):
        say(f"{_counted(version.unchanged, 'record')} unchanged")
    for field, records in version.fields_removed.items():
        say(f"Removed {field} from {_counted(records, 'record')}")
    _print_repeats(version, on_disagreement)


def _print_examples(preview: ImportPreview) -> None:
    for example in preview.examples:
        say(f"{_SIGNS[example.kind]} {example.row.place}: {example.inputs}")
        for change in example.fields:
            for sign, value in (("-", change.before), ("+", change.after)):
                if value is not None:
                    say(f"    {sign} {change.field}: {value}")
    if more := preview.added + preview.updated + preview.removed - len(preview.examples):
        say(f"and {more} more")


def _print_repeats(result: ImportPreview | ImportedVersion, on_disagreement: OnDisagreement) -> None:
    if result.merged:
        say(
            f"{_counted(result.merged, 'row')} merged with an earlier row for the same record, and lost nothing:"
        )
        for each in result.merges:
            say(f"  {each}")
        if more := result.merged - len(result.merges):
            say(f"  and {more} more")
    if result.disagreeing and on_disagreement in _KEPT:
        for line in describe_disagreements(result.disagreeing, result.disagreements).split("\n"):
            say(line)
        say(_KEPT[on_disagreement])
