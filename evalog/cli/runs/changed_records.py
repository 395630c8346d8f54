"""Prints the records that changed between two runs, with the differences between their answers marked."""

import re
from difflib import SequenceMatcher
from typing import Any

import click

from evalog.cli.common.output import printable, say
from evalog.schemas.api.comparison_reports import ComparisonReport
from evalog.schemas.api.run_changes import Answer, RecordChangeKind
from evalog.schemas.values import dumps
from evalog.sdk.runs.comparing import ChangedRecords

_KINDS: dict[RecordChangeKind, str] = {
    "lost": "lost a score",
    "failed": "newly failed",
    "worse": "got worse",
    "moved": "changed in a score with no verdict",
    "better": "got better",
    "gained": "gained a score",
    "answer": "changed only in the answer",
}
_WORDS = re.compile(r"\w+|\s+|.")
# Marking takes time that grows with the square of the length, and a terminal is no place for more.
_MOST_CHARACTERS = 2000
_BEFORE_A_DIFFERENCE = 200


def _is_message(value: Any) -> bool:
    return isinstance(value, dict) and isinstance(value.get("role"), str) and "content" in value


def _message(message: dict[str, Any]) -> str:
    rest = {key: value for key, value in message.items() if key not in ("role", "content") and value}
    said = [_readable(message["content"] or ""), dumps(rest) if rest else ""]
    return f"{message['role']}: {' '.join(filter(None, said))}"


def _readable(value: Any) -> str:
    """Text as it is, an object as a line for each key, and a conversation as a line for each message."""
    if isinstance(value, str):
        return value
    if _is_message(value):
        return _message(value)
    if isinstance(value, list) and value and all(map(_is_message, value)):
        return "\n".join(map(_message, value))
    if isinstance(value, dict) and value:
        texts = {key: _readable(each) for key, each in value.items()}
        return "\n".join(
            f"{key}:\n  " + text.replace("\n", "\n  ") if "\n" in text else f"{key}: {text}"
            for key, text in texts.items()
        )
    return dumps(value)


def _excerpt(text: str, start: int = 0) -> str:
    end = start + _MOST_CHARACTERS
    return printable(f"{'…' * (start > 0)}{text[start:end]}{'…' * (end < len(text))}", multiline=True)


def marked_answers(before: Any, after: Any) -> tuple[str, str]:
    """Marks [-what was removed-] and {+what was added+}. Long answers are shown from near their first difference."""
    old, new = _readable(before), _readable(after)
    if before is None or after is None:
        return _excerpt(old), _excerpt(new)
    if old == new and dumps(before) != dumps(after):
        old, new = dumps(before), dumps(after)
    start = 0
    if max(len(old), len(new)) > _MOST_CHARACTERS and old != new:
        differing = (at for at, pair in enumerate(zip(old, new, strict=False)) if pair[0] != pair[1])
        start = max(0, next(differing, min(len(old), len(new))) - _BEFORE_A_DIFFERENCE)
    old_words, new_words = (_WORDS.findall(_excerpt(text, start)) for text in (old, new))
    old = new = ""
    for step, *bounds in SequenceMatcher(None, old_words, new_words, autojunk=False).get_opcodes():
        removed, added = "".join(old_words[bounds[0] : bounds[1]]), "".join(new_words[bounds[2] : bounds[3]])
        old += click.style(f"[-{removed}-]", fg="red") if removed and step != "equal" else removed
        new += click.style(f"{{+{added}+}}", fg="green") if added and step != "equal" else added
    return old, new


def _print_field(label: str, text: str) -> None:
    """`text` must be printable already."""
    click.echo(f"  {label:<11}" + text.replace("\n", "\n" + " " * 13))


def _print_answer(role: str, answer: Answer, marked: str) -> None:
    said = [] if answer.outputs is None and answer.error else [marked]
    if answer.error:
        said.append(_excerpt(f"({answer.status}) {answer.error}"))
    said += [_excerpt(f"({name}) {text}") for name, text in answer.rationales.items()]
    trials = f" (1 of {answer.trials} trials)" if answer.trials > 1 else ""
    said.append(f"line {answer.line_url}{trials}")
    if answer.trace_url:
        said.append(f"trace {answer.trace_url}")
    _print_field(role, "\n".join(said))


def _score(value: float | None) -> str:
    return "none" if value is None else f"{value:.4g}"


def print_changed_records(report: ComparisonReport, records: ChangedRecords) -> None:
    counts = records.counts
    counted = ", ".join(f"{count} {_KINDS[kind]}" for kind, count in counts.items())
    some = f"; the first {len(records)} are listed" if len(records) < sum(counts.values()) else ""
    say("")
    say(f"Changed records in {report.candidate.label}: {counted or 'none'}{some}")
    for record in records:
        scores = [
            f"{name} {_score(each.baseline)} → {_score(each.candidate)}"
            for name, each in record.scores.items()
        ]
        say("")
        say(
            "  ".join(
                [f"{record.record_id or f'Line {record.candidate.number}'} {_KINDS[record.kind]}", *scores]
            )
        )
        _print_field("inputs", _excerpt(_readable(record.inputs)))
        if record.expectations:
            _print_field("expected", _excerpt(_readable(record.expectations)))
        old, new = marked_answers(record.baseline.outputs, record.candidate.outputs)
        _print_answer("baseline", record.baseline, old)
        _print_answer("candidate", record.candidate, new)
