"""Writing an evidence file."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from hashlib import sha256
from itertools import chain
from typing import Any, BinaryIO
from zipfile import ZIP_DEFLATED, ZipFile

import msgspec

from evalog.projections.datasets.rows import Revision
from evalog.projections.runs.audit import run_log
from evalog.projections.runs.evidence import UsedRecords, every_line
from evalog.projections.runs.lines import LineRow
from evalog.projections.runs.states import RunState
from evalog.schemas import evidence
from evalog.schemas.api.gates import GateRequest
from evalog.schemas.errors import ConflictError
from evalog.schemas.limits import MIB
from evalog.schemas.names import now_ms, to_datetime
from evalog.schemas.seals import without_defaults
from evalog.schemas.sequences import sized_batches
from evalog.schemas.values import loads
from evalog.server.access.caller import Caller
from evalog.server.datasets.open_dataset import OpenDataset
from evalog.server.datasets.service import Datasets
from evalog.server.evidence.page import LINES_SHOWN, RunSection, render_page
from evalog.server.runs.gate import Gate
from evalog.server.runs.scores import RunScores
from evalog.server.runs.service import Runs
from evalog.server.wiring import Service
from evalog.streams.logs.base import RESULTS
from evalog.streams.processors.running import Processors

_VERSIONS_AT_ONCE = 1000
_encode = msgspec.json.Encoder().encode


class _Writer:
    """Adds files to the zip file, and remembers their hashes for the manifest."""

    def __init__(self, files: ZipFile) -> None:
        self._files = files
        self.hashes: dict[str, str] = {}

    def add(self, name: str, chunks: Iterable[bytes]) -> None:
        digest = sha256()
        with self._files.open(name, "w", force_zip64=True) as file:
            for some in sized_batches(chunks, len, MIB, 10_000):
                file.write(data := b"".join(some))
                digest.update(data)
        self.hashes[name] = digest.hexdigest()

    def add_one(self, name: str, value: Any) -> None:
        self.add(name, [msgspec.json.format(_encode(value)), b"\n"])

    def add_each(self, name: str, values: Iterable[Any]) -> None:
        self.add(name, (_encode(value) + b"\n" for value in values))


@dataclass
class EvidenceExport(Service):
    _runs: Runs
    _gate: Gate
    _scores: RunScores
    _datasets: Datasets
    _processors: Processors

    def write(self, file: BinaryIO, caller: Caller, run_id: str, request: GateRequest) -> None:
        run, verdict = self._ended(run_id), self._gate.check(run_id, request)
        baseline = self._ended(verdict.baseline.run_id) if verdict.baseline else None
        gate = evidence.GateFile(
            time=to_datetime(now_ms()).isoformat(timespec="seconds"),
            exported_by=caller.actor.name + ("" if caller.actor.verified else " (unverified)"),
            request=without_defaults(request),
            passed=verdict.passed,
            reasons=verdict.reasons,
            notes=verdict.notes,
            run_seal=run.info.seal,
            baseline_seal=baseline.info.seal if baseline else None,
        )
        # The fastest level of compression gives most of the gain on JSON.
        with ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1) as files:
            writer = _Writer(files)
            sections = self._add_runs(writer, evidence.RUN_FOLDER, run)
            if baseline:
                sections += self._add_runs(writer, evidence.BASELINE_FOLDER, baseline)
            writer.add_one(evidence.GATE, gate)
            query = self._runs.line_query(run_id, (), None, None)
            page = render_page(gate, sections, self._runs.lines(query, None, 0, LINES_SHOWN).lines)
            writer.add(evidence.PAGE, [page.encode()])
            writer.add_one(
                evidence.MANIFEST, evidence.Manifest(evidence.EVIDENCE_FORMAT, dict(writer.hashes))
            )

    def _ended(self, run_id: str) -> RunState:
        if not (run := self._runs.state(run_id)).has_ended:
            raise ConflictError(
                f"the run {run.info.name!r} has not ended, so it can still change; end or cancel it"
            )
        return run

    def _add_runs(self, writer: _Writer, folder: str, run: RunState) -> list[RunSection]:
        """Adds the run, and those that it evaluated."""
        info, tables, unused = run.info, self._processors.readable(RESULTS), None
        writer.add_each(f"{folder}/{evidence.LINES}", map(_line, every_line(tables, run)))
        if (use := info.dataset) and use.version is not None:
            dataset = self._datasets.open(use.dataset_id)
            records = UsedRecords(dataset.tables, dataset.head, use.version)
            erased_until = dataset.head.read_state().erased_until
            writer.add_each(
                f"{folder}/{evidence.RECORDS}",
                (_record(row, may_be_erased=row.version <= erased_until) for row in records.of(run)),
            )
            writer.add_each(f"{folder}/{evidence.CHAIN}", _versions(dataset, use.version))
            unused = records.digest_of_unused
        log = run_log(tables, run)
        facts = evidence.RunFile(
            seal=info.seal,
            facts=without_defaults(info.to_sealed()),
            no_seal_because=info.no_seal_because,
            error=info.error,
            tags=info.tags,
            log=log,
            digest_of_unused=unused,
        )
        writer.add_one(f"{folder}/{evidence.RUN}", facts)
        section = RunSection(folder, info, self._scores.statistics(info.run_id), log)
        if not info.base_run_id:
            return [section]
        return [section, *self._add_runs(writer, f"{folder}/{evidence.BASE}", self._ended(info.base_run_id))]


def _line(row: LineRow) -> evidence.EvidenceLine:
    inputs, outputs, details = map(msgspec.Raw, (row.inputs, row.outputs, row.details))
    return evidence.EvidenceLine(
        number=row.number,
        status=row.status,
        record_id=row.record_id,
        trace_id=row.trace_id,
        case_hash=row.case_hash,
        cluster=row.cluster,
        duration_ms=row.duration_ms,
        scores=loads(row.scores),
        content_hash=row.content_hash.hex(),
        line_hash=row.line_hash.hex(),
        content=None if row.erased else evidence.LineText(inputs, outputs, details, row.error),
    )


def _record(row: Revision, may_be_erased: bool) -> evidence.EvidenceRecord:
    text = evidence.RecordText(
        **{name: loads(getattr(row, name)) for name in evidence.RecordText.__struct_fields__}
    )
    is_erased = may_be_erased and text.hash() != row.content_hash.hex()
    return evidence.EvidenceRecord(
        dataset_record_id=row.record_id,
        content_hash=row.content_hash.hex(),
        content=None if is_erased else text,
    )


def _versions(dataset: OpenDataset, last: int) -> Iterator[evidence.EvidenceVersion]:
    starts = range(1, last + 1, _VERSIONS_AT_ONCE)
    pages = (
        dataset.commits.version_range(first, min(first + _VERSIONS_AT_ONCE - 1, last)) for first in starts
    )
    for row in chain.from_iterable(pages):
        yield evidence.EvidenceVersion(link=row.to_link(), message=row.message, chain=row.chain)
