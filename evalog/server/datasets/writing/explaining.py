"""Putting the fold's notes and conflicts into words.

The fold stores only ids and keys, so that an erasure leaves no text behind in them. The questions and values are
looked up for each reply.
"""

import re
from collections.abc import Iterable
from typing import Any

import msgspec

from evalog.projections.datasets.revisions import Revisions, live
from evalog.projections.datasets.rows import Note, Notes, Revision
from evalog.schemas.api.datasets import EditNote
from evalog.schemas.errors import ConflictError
from evalog.schemas.events.datasets import RecordChange
from evalog.schemas.notes import describe_conflicts
from evalog.schemas.values import JsonObject, dumps, loads
from evalog.server.datasets.writing.three_way import values_of

_QUOTED_CHARACTERS = 80
_FIELDS_NAMED = 5
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_QUESTION_KEYS = ("question", "query", "input", "prompt", "messages")


def explained_notes(revisions: Revisions, notes: Notes) -> list[EditNote]:
    """`revisions` are those from before the commit that the notes are about."""
    newest = _newest(revisions, [note.record_id for note in notes.first])
    deleted = [row for row in newest.values() if not live(row)]
    # A removal has no text, so a deleted record is named by what it held before.
    last = revisions.last_live([row.seq for row in deleted])
    explained = []
    for note in notes.first:
        row = newest.get(note.record_id)
        named = row and (live(row) or last.get(row.seq))
        question = _question(loads(named.inputs)) if named else ""
        name = f"“{question}”" if question else f"record {note.record_id}"
        explained.append(
            EditNote(
                index=note.index,
                reason=note.reason,
                dataset_record_id=note.record_id,
                question=question,
                fields=note.fields,
                deleted=row is not None and not live(row),
                changed_by=row.updated_by if row else "",
                version=row.version if row else 0,
                message=_printable(f"{name} {_what_happened(note, row)}"),
            )
        )
    return explained


def explained_conflict(revisions: Revisions, error: ConflictError) -> ConflictError:
    """The same error, with its records named by their questions."""
    details = error.details
    if "dataset_record_ids" in details:
        rows = _newest(revisions, details["dataset_record_ids"])
        holder = live(rows.get(details["dataset_record_ids"][-1]))
        if not (holder and (question := _question(loads(holder.inputs)))):
            return error
        return ConflictError(f"two records would have the same inputs, those of “{question}”", **details)
    if "conflicts" not in details:
        return error
    first = [
        Note(each["index"], "conflict", each["dataset_record_id"], each.get("fields", []))
        for each in details["conflicts"]
    ]
    conflicts, total = explained_notes(revisions, Notes(first=first)), details.get("total", len(first))
    return ConflictError(
        describe_conflicts(conflicts, total),
        **details | {"conflicts": msgspec.to_builtins(conflicts), "total": total},
    )


def _newest(revisions: Revisions, record_ids: Iterable[str]) -> dict[str, Revision]:
    return revisions.matching([RecordChange("keep", each) for each in record_ids]).by_id


def _what_happened(note: Note, row: Revision | None) -> str:
    if row is None:
        return "was not deleted, as there is no such record" if note.reason == "absent" else "has changed"
    event = f"was {'changed' if live(row) else 'deleted'} by {row.updated_by} in version {row.version}"
    if note.reason == "absent":
        return f"{event}, so there was nothing to delete"
    if note.reason == "displaced":
        fate = "stays; delete it if this row only corrects it" if live(row) else event
        return f"was added from this place before. With other inputs, this row is a new record. The old one {fate}"
    if note.reason == "source_kept":
        return "keeps its first source, which cannot be edited"
    if note.reason == "put_back":
        return f"has its exported {_listed(note.fields)} again, which undoes an earlier import of this file"
    if note.reason == "overwrote":
        return f"{event}; your edit overrode that" + (f" ({_listed(note.fields)})" if note.fields else "")
    event += f" ({_values(row, note.fields)})" if note.fields and live(row) else ""
    if note.reason == "outdated":
        return f"{event}; that stays, since you gave what it held before"
    return f"{event}; that stays, and your edit of it was left out" if note.reason == "yielded" else event


def _values(row: Revision, paths: list[str]) -> str:
    values: JsonObject = {}
    for field in {path.partition(".")[0] for path in paths}:
        value = loads(getattr(row, field))
        values |= {field: value} | values_of(field, value)
    return _listed(
        [
            f"{path} is now {_brief(dumps(values[path]))}" if path in values else f"{path} is gone"
            for path in paths
        ]
    )


def _listed(items: list[str]) -> str:
    more = f" and {len(items) - _FIELDS_NAMED} more" if len(items) > _FIELDS_NAMED else ""
    return ", ".join(items[:_FIELDS_NAMED]) + more


def _question(inputs: JsonObject) -> str:
    """The text by which a person knows a record."""
    likeliest = [inputs[key] for key in _QUESTION_KEYS if key in inputs]
    texts = map(_text_in, (*likeliest, *inputs.values()))
    return _brief(next(filter(None, texts), dumps(inputs) if inputs else ""))


def _text_in(value: Any) -> str:
    """A text itself, or the last thing that the user says in a conversation."""
    if isinstance(value, list):
        said = [
            each.get("content") for each in value if isinstance(each, dict) and each.get("role") == "user"
        ]
        value = said[-1] if said else None
    return value.strip() if isinstance(value, str) else ""


def _printable(text: str) -> str:
    """Messages end up in logs and terminals, which act on control characters."""
    return _CONTROLS.sub("�", text)


def _brief(text: str) -> str:
    """The start of a text, on one line."""
    start = _printable(" ".join(text[: 4 * _QUOTED_CHARACTERS].split()))
    return start if len(start) <= _QUOTED_CHARACTERS else start[: _QUOTED_CHARACTERS - 1] + "…"
