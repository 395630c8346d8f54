"""Working out what a trace does to a dataset: add a record, join one, or clash with one.

Redaction can give different questions the same inputs. So a trace joins a record that another trace made only if the
two asked the same before redaction, which is seen by reading that other trace again. The fold has the final say.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import Literal, NamedTuple

import msgspec
from msgspec.structs import replace

from evalog.projections.datasets.folding.content import Content, content_of, created, recaptured
from evalog.projections.datasets.revisions import RecordIndex, live
from evalog.projections.datasets.rows import CommitRow, Revision
from evalog.projections.storage.clickhouse import Database
from evalog.projections.visibility import Visibility
from evalog.schemas.records import source_trace_id
from evalog.schemas.values import loads
from evalog.server.datasets.dataset_log import DatasetLog
from evalog.server.datasets.writing.json_schemas import SchemaViolation, check_against
from evalog.server.datasets.writing.trace_records import Question, TraceRecord
from evalog.streams.traces.assembly import load_traces, trace_batches

CLASH_REASON = "only redaction makes its inputs the same as those of another record"


class Match(NamedTuple):
    """`result` is "refused" if the trace would add a record and may not, and "gone" if its record was removed."""

    result: Literal["added", "updated", "duplicate", "clashed", "refused", "gone"]
    # The record that has the trace's inputs, if it is stored already, and the trace that it was made from.
    record_id: str | None = None
    source_id: str | None = None
    # The names of the expectations that the trace changes in that record.
    changed: Sequence[str] = ()


class _Held(msgspec.Struct):
    """A record as the commit has left it so far. One that the commit adds has no id yet, but has its `question`."""

    record_id: str | None
    source_id: str | None
    content: Content
    question: Question | None = None


class TraceMatcher:
    """Follows one commit on top of `head`. Call `look_up` with a batch of its traces, and then `match` with each.

    Only the source traces that `visibility` allows are read, so that a result gives away nothing about the others.
    """

    def __init__(self, database: Database, log: DatasetLog, head: CommitRow, visibility: Visibility) -> None:
        self._database = database
        self._log = log
        self._head = head
        self._state = head.read_state()
        self._visibility = visibility
        self._index = RecordIndex()
        # For each trace of the batch, the question of the trace that made its record, where that matters.
        self._source_questions: dict[str, Question] = {}
        # The records that the commit has added, by inputs hash, or changed, by id.
        self._touched: dict[bytes | str, _Held] = {}

    def look_up(self, batch: Sequence[TraceRecord]) -> None:
        self._index = self._log.matching(self._head, [made.change for made in batch])
        by_source: dict[str, list[TraceRecord]] = {}
        for made in batch:
            old = live(self._index.find(made.change))
            source_id = old and source_trace_id(old.source)
            could_mix = made.question and (made.question.is_redacted or made.change.expectation_hashes)
            if could_mix and source_id and source_id != made.trace_id:
                by_source.setdefault(source_id, []).append(made)
        self._source_questions = {}
        for sources in trace_batches(self._database, list(by_source)):
            for source in load_traces(self._database, sources, self._visibility).values():
                # Traces that share a record were mapped alike, so the first one's way of reading serves them all.
                joining = by_source[source.trace_id]
                question = joining[0].question_of(source)
                self._source_questions.update((made.trace_id, question) for made in joining)

    def clashes(self, batch: Sequence[TraceRecord]) -> list[str]:
        """Looks up and matches a batch, and returns only the ids of the traces that clash."""
        self.look_up(batch)
        clashed = []
        for made in batch:
            with suppress(SchemaViolation):
                if self.match(made).result == "clashed":
                    clashed.append(made.trace_id)
        return clashed

    def was_held(self, made: TraceRecord) -> bool:
        """Whether a record has or once had these inputs."""
        return made.change.inputs_hash in self._index.ever_held

    def match(self, made: TraceRecord, may_add: bool = True) -> Match:
        """Also notes in the change which record it may join. Raises if the dataset's JSON Schemas forbid the result."""
        change, question = made.change, made.question
        assert change.evidence
        if question and question.is_redacted:
            change.evidence.joins = made.trace_id
        old = live(self._index.find(change))
        key = old.record_id if old else change.inputs_hash
        if not (held := self._touched.get(key) or (old and _held(old))):
            if change.record_id:
                return Match("gone")
            check_against(self._state, made.record.inputs, made.record.expectations)
            if not may_add:
                return Match("refused")
            self._touched[key] = _Held(None, made.trace_id, self._lean(created(change)), question)
            return Match("added")
        source = held.question or self._source_questions.get(made.trace_id, Question())
        if question and held.source_id != made.trace_id and _clash(question, source):
            return Match("clashed", held.record_id, held.source_id)
        if change.evidence.joins:
            change.evidence.joins = held.record_id or held.source_id or ""
        before, after = held.content.ledger.expectation_hashes, recaptured(held.content, change)
        changed = [
            name for name, value in after.ledger.expectation_hashes.items() if value != before.get(name)
        ]
        if changed:
            check_against(self._state, None, loads(after.expectations))
            self._touched[key] = replace(held, content=self._lean(after))
        return Match("updated" if changed else "duplicate", held.record_id, held.source_id, changed)

    def _lean(self, content: Content) -> Content:
        """Drops the texts that no later check needs, since a commit may have any number of large records."""
        expectations = content.expectations if self._state.expectations_schema else "{}"
        return replace(content, inputs="{}", outputs="null", tags="{}", expectations=expectations)


def _held(revision: Revision) -> _Held:
    return _Held(revision.record_id, source_trace_id(revision.source) or None, content_of(revision))


def _clash(question: Question, source: Question) -> bool:
    """Whether the inputs owe their likeness to redaction. That is assumed unless both are known to have been equal."""
    owed_to_redaction = question.is_redacted or (source.is_redacted and source.kept == question.kept)
    return owed_to_redaction and not (question.asked and question.asked == source.asked)
