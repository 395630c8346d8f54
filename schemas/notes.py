"""The text of a commit's notes and conflicts, which the server, the SDK and the command share."""

from collections.abc import Sequence

from evalog.schemas.api.datasets import EditNote, Version
from evalog.schemas.api.importing import ImportPreview

_LISTED = 20
_LOST_EDITS = ("yielded", "absent", "source_kept")


def _lines(notes: Sequence[EditNote], total: int) -> list[str]:
    lines = [f"{note.place}: {note.message}" if note.place else note.message for note in notes[:_LISTED]]
    return lines + [f"and {total - len(lines):,} more"] * (total > len(lines))


def describe_conflicts(conflicts: Sequence[EditNote], total: int) -> str:
    return "\n  ".join(["nothing was saved, because of changes made meanwhile:", *_lines(conflicts, total)])


def describe_notes(version: Version | ImportPreview) -> str:
    """What a write did not apply as it was given. It is empty if there is nothing to say."""
    lines = _lines(version.notes, len(version.notes) + version.more_notes)
    if version.skipped and not any(note.reason in _LOST_EDITS for note in version.notes):
        # These are mostly rows that their author did not touch, so they are not called edits.
        records = "1 record keeps" if version.skipped == 1 else f"{version.skipped:,} records keep"
        return "\n  ".join([f"{records} later changes in place of the older values that you gave:", *lines])
    if version.skipped:
        edits = "1 edit was" if version.skipped == 1 else f"{version.skipped:,} edits were"
        return "\n  ".join([f"{edits} not applied, or only in part:", *lines])
    return "\n".join(lines)
