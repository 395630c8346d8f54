"""The commit that an import's rows make, and what it would do. The preview and the import both use it."""

import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import msgspec

from evalog.formats.repeated_rows import RepeatedRows
from evalog.projections.datasets.folding.trial import Trial
from evalog.projections.datasets.rows import CommitRow
from evalog.schemas.api.datasets import EditNote, Version
from evalog.schemas.api.importing import ImportOptions, ImportPreview
from evalog.schemas.errors import ConflictError, EvalogError, InvalidInputError, NotFoundError
from evalog.schemas.events.base import Actor, MessageRef
from evalog.schemas.events.datasets import RecordChange, RecordsEdited
from evalog.schemas.names import now_ms
from evalog.server.dataset_files.importing.effects import Effects
from evalog.server.dataset_files.importing.rows import CheckedRows
from evalog.server.datasets.open_dataset import OpenDataset
from evalog.server.datasets.writing.service import reply_to


class ImportPlan:
    def __init__(self, dataset: OpenDataset, rows: CheckedRows, options: ImportOptions) -> None:
        self._dataset, self._rows, self._options = dataset, rows, options
        self._left_out = bytearray(len(rows.given))
        if rows.given.are_mixed and dataset.head.version:
            # Only the dataset can tell that a row with no id is for the record that another row names.
            with self._trial() as (trial, _):
                for index, record in enumerate(trial.records):
                    rows.given.ids[index] = rows.given.ids[index] or record
        repeats = RepeatedRows(rows.given, options.on_disagreement)
        self.counts, self._left_out = repeats.counts, repeats.left_out

    def commit(self, header: dict[str, Any]) -> RecordsEdited:
        """The commit without its changes. It is refused if the JSON Schemas change after the rows were checked."""
        commit = RecordsEdited(**header, base_version=self._options.base_version, keeps_notes=True)
        commit.schema_revision = self._dataset.head.read_state().schema_revision
        return commit

    @property
    def part_count(self) -> int:
        return len(self._rows.spans)

    def part(self, number: int) -> list[RecordChange]:
        """A row that is left out becomes a change that does nothing, so the fold's positions are the rows' indexes."""
        changes, span = self._rows.part(number), self._rows.spans[number]
        if 1 not in (left_out := self._left_out[span.start : span.stop]):
            return changes
        return [RecordChange("keep") if skip else each for each, skip in zip(changes, left_out, strict=True)]

    def check(self) -> None:
        """Refuses rows that disagree. It also refuses what the fold would, before a dataset is created for it."""
        if refusal := self._disagreement():
            raise refusal
        options, given = self._options, self._rows.given
        # A trial takes as long as the fold. In an empty dataset, rows can clash only if two ids share inputs.
        if options.create and (
            options.base_version or options.expected_version or (any(given.ids) and given.share_inputs)
        ):
            with self._trial() as (_, outcome):
                self._version_of(outcome)

    def preview(self) -> ImportPreview:
        counts, head = self.counts, self._dataset.head
        preview = ImportPreview(
            version=head.version,
            digest=head.digest,
            rows=counts.rows,
            merged=counts.merged,
            merges=counts.merges,
            disagreeing=counts.disagreeing,
            disagreements=counts.disagreements,
        )
        refusal: EvalogError | None = self._disagreement()
        with self._trial() as (trial, outcome):
            try:
                version = self._version_of(outcome)
            except (ConflictError, NotFoundError) as error:
                refusal = refusal or error
                preview.conflicts = msgspec.convert(error.details.get("conflicts", []), list[EditNote])
                preview.conflicting = error.details.get("total", 0)
            else:
                if not refusal:
                    self._describe(preview, version, Effects(trial.differences()))
        if refusal:
            preview.problem, preview.problem_details = str(refusal), refusal.details
        return preview

    def _describe(self, preview: ImportPreview, version: Version, effects: Effects) -> None:
        preview.added, preview.updated, preview.removed = version.added, version.updated, version.removed
        preview.unchanged, preview.digest = self.counts.unchanged(version), version.digest
        preview.skipped, preview.notes, preview.more_notes = (
            version.skipped,
            version.notes,
            version.more_notes,
        )
        preview.fields_added, preview.fields_changed = dict(effects.added), dict(effects.changed)
        preview.fields_removed, preview.examples = dict(effects.removed), effects.examples

    def _version_of(self, outcome: CommitRow) -> Version:
        """Raises the error of a commit that would be rejected."""
        version = reply_to(self._dataset, outcome).version
        assert version is not None
        return version

    def _disagreement(self) -> InvalidInputError | None:
        if not self.counts.disagreeing or self._options.on_disagreement != "refuse":
            return None
        return InvalidInputError(
            "rows for the same record disagree",
            disagreeing=self.counts.disagreeing,
            disagreements=msgspec.to_builtins(self.counts.disagreements),
        )

    @contextmanager
    def _trial(self) -> Iterator[tuple[Trial, CommitRow]]:
        commit = self.commit(
            {
                "dataset_id": self._dataset.entry.dataset_id,
                "commit_id": uuid.uuid4().hex,
                "request_hash": "",
                "time": now_ms(),
                "actor": Actor("", verified=False),
                "origin": "",
                "expected_version": self._options.expected_version,
            }
        )
        commit.parts = [MessageRef(number, "") for number in range(self.part_count)]
        with closing(Trial(self._dataset.tables, self._dataset.head)) as trial:
            yield trial, trial.run(commit, lambda ref: self.part(ref.offset))
