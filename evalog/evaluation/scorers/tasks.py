"""The work for one line of a run of scorers, and how much of it an earlier run has done already."""

from collections.abc import Collection, Iterable, Iterator

import msgspec

from evalog.evaluation.batch.sources import LINE_NUMBER, is_record
from evalog.evaluation.scorers.base import Row
from evalog.evaluation.spool import Spool
from evalog.schemas.lines import LineResult, LineStatus, ScorerNote
from evalog.schemas.values import JsonObject
from evalog.user_code.plain import to_plain


class Task(msgspec.Struct, gc=False):
    number: int
    row: Row
    trial: int = 0
    # The stored trace that the row's outputs came from. It is read if a scorer asks for it.
    trace_id: str | None = None
    # The line as far as an earlier run got with it. If there is one, the app is not called.
    begun: LineResult | None = None
    # The scorers that have yet to judge the line. None stands for all.
    scorers: Collection[str] | None = None

    def new_line(self) -> LineResult:
        """Returns a line of its own on each call, since a thread that took too long may still be filling one in."""
        if begun := self.begun:
            filled = ("scores", "notes", "categories", "given_by")
            return msgspec.structs.replace(begun, **{name: dict(getattr(begun, name)) for name in filled})
        row, data = self.row, _data_of(self.row)
        if source := row.trace.trace_id if row.trace else row.source_trace_id:
            # `line.trace_id` may become the app's own trace. An erasure of the source trace must still find the line.
            data["source"] = {"trace": {"trace_id": source}}
        return LineResult(
            self.number,
            "completed",
            record_id=row.record_id,
            inputs=data["inputs"],
            data=data,
            trial=self.trial,
        )


def _data_of(row: Row) -> JsonObject:
    # The values are copied before user code runs, since it may change what it is given.
    data = {"inputs": to_plain(row.inputs), "expectations": to_plain(row.expectations)}
    if row.tags:
        data["tags"] = to_plain(row.tags)
    return data


def leave_unanswered(line: LineResult, status: LineStatus, error: str | None, scorers: Iterable[str]) -> None:
    """Marks a line that has no outputs to score. Every scorer's note repeats the line's error."""
    line.status, line.error = status, error
    line.notes = {name: ScorerNote(status, error=error) for name in scorers}


def _is_answered(line: LineResult) -> bool:
    """Says whether the line has outputs to score, whatever the scorers then made of them."""
    return line.status == "completed" or any(note.error != line.error for note in line.notes.values())


def task_to_score_again(line: LineResult, scorers: Collection[str], *, predicted: bool) -> Task:
    """Makes the task of scoring an earlier line's outputs. `predicted` says that an app or a flow gave them."""
    begun = LineResult(
        line.number,
        "completed",
        record_id=line.record_id,
        inputs=line.inputs,
        outputs=line.outputs,
        data=line.data,
        trace_id=line.trace_id,
        base_case=line.base_case,
        trial=line.trial,
        converted=line.converted,
    )
    if is_record(line.data):
        inputs, expectations = line.data["inputs"], line.data.get("expectations")
    else:
        # This is a file's row that a flow read. Its other columns may be the ground truth.
        inputs, taken = line.inputs, {*line.inputs, LINE_NUMBER}
        expectations = {name: value for name, value in line.data.items() if name not in taken}
    row = Row(
        inputs=to_plain(inputs),
        expectations=_object(expectations),
        outputs=to_plain(line.outputs),
        record_id=line.record_id,
        predicted=predicted,
        tags=_object(line.data.get("tags")),
    )
    if not (line.data or line.inputs or line.outputs is not None):
        reason = "its content was erased, or was too large to store"
        leave_unanswered(begun, "failed" if line.status == "failed" else "skipped", reason, scorers)
    elif not _is_answered(line):
        leave_unanswered(begun, line.status, line.error, scorers)
    else:
        return Task(line.number, row, trace_id=line.trace_id, begun=begun)
    return Task(line.number, row, begun=begun, scorers=())


def _object(value: object) -> JsonObject:
    copied: JsonObject = to_plain(value) if isinstance(value, dict) else {}
    return copied


def resumed(tasks: Iterable[Task], finished: Iterable[LineResult], *, predicts: bool) -> Iterator[Task]:
    """Takes from each task what the `finished` lines of earlier attempts did for the same case.

    The app is called again only if it gave no answer, and a scorer only if it failed.
    """
    lines: Spool[LineResult] = Spool()
    # A record is found by its id, since it may stand elsewhere in a later version.
    places: dict[tuple[str | int, int], int] = {}
    for place, line in enumerate(filter(_is_answered, finished)):
        lines[place] = line
        places[line.record_id or line.number, line.trial] = place
    for task in tasks:
        fresh = task.new_line()
        found = places.pop((fresh.record_id or fresh.number, fresh.trial), None)
        earlier = None if found is None else lines[found]
        is_same_case = earlier and earlier.data | {"source": None} == fresh.data | {"source": None}
        if earlier and is_same_case and (predicts or earlier.outputs == to_plain(task.row.outputs)):
            _continue(task, earlier, predicts)
        yield task


def _continue(task: Task, earlier: LineResult, predicts: bool) -> None:
    failed = {name for name, note in earlier.notes.items() if note.status == "failed"}
    if failed and predicts:
        # Scorers must get the answer as it was. Objects are stored as JSON, and a line made from a trace is redacted.
        if earlier.converted or ("source" in earlier.data and not earlier.record_id):
            return
        task.row.outputs, task.row.predicted, task.row.trace = to_plain(earlier.outputs), True, None
        task.trace_id = earlier.trace_id
    kept = {name: getattr(earlier, name) for name in LineResult.__struct_fields__}
    task.begun, task.scorers = LineResult(**kept), failed
    task.begun.number = task.number
    if not failed:
        task.trace_id = None
        return
    task.begun.status, task.begun.error = "completed", None
    for section in ("scores", "notes", "categories", "given_by"):
        entries = getattr(earlier, section).items()
        left = {name: each for name, each in entries if earlier.given_by.get(name, name) not in failed}
        setattr(task.begun, section, left)
