"""Verifying a run: replay its events into empty tables, and compare those with the real ones."""

from dataclasses import dataclass

from evalog.projections.runs.audit import first_difference
from evalog.projections.runs.fold import RunFold
from evalog.projections.runs.lines import current_lines
from evalog.projections.runs.states import RunState, state_before
from evalog.projections.storage.tables import Tables, TableSets
from evalog.schemas.api.run_audit import RunVerification
from evalog.schemas.errors import IntegrityError
from evalog.schemas.events.runs import FlowPinned, LinesRecorded, RunEvent
from evalog.schemas.seals import line_content_hash
from evalog.server.erasure.catalog import ErasureCatalog
from evalog.server.runs.service import Runs
from evalog.server.wiring import Service
from evalog.streams.catalog.folding import Catalog
from evalog.streams.logs.base import RESULTS, Log
from evalog.streams.logs.topic import Topic
from evalog.streams.processors.runner import BATCH_BYTES


@dataclass
class RunVerifier(Service):
    _log: Log
    _table_sets: TableSets
    _catalog: Catalog
    _runs: Runs

    def verify(self, run_id: str, expect: str | None) -> RunVerification:
        """Raises IntegrityError at the first difference, or if the run's seal is not `expect`."""
        run, stored = self._runs.state(run_id), self._table_sets.current
        # A Topic of its own remembers no event, so everything is decoded from the log.
        topic = Topic(self._log, RESULTS)
        # Reading to the checkpoint, and not to the run's last row, also finds events whose rows were removed.
        end = stored.checkpoints.position(RESULTS, topic.partition_of(run_id))
        with self._table_sets.scratch() as scratch:
            _replay(topic, scratch, run_id, _first_offset(stored, run), end)
            if difference := first_difference(stored, scratch, run_id, end):
                raise difference
            replayed = state_before(scratch, run_id, run.offset + 1)
            assert replayed
            [(erased,)] = scratch.query(f"SELECT countIf(erased) FROM {current_lines(replayed)}")
        info = run.info
        if erased and not self._catalog.current()[ErasureCatalog].has_completed_since(info.start_time):
            raise IntegrityError(f"the text of {erased} lines is gone, and no erasure accounts for it")
        if expect is not None and info.seal != expect.strip().lower():
            raise IntegrityError(
                f"the run's seal is {info.seal}, not {expect}: the run was rewritten, or that is another run's seal"
                if info.seal
                else f"the run has no seal to compare with {expect}, since {info.no_seal_because}"
            )
        return RunVerification(
            seal=info.seal, no_seal_because=info.no_seal_because, lines=info.counts.total, erased_lines=erased
        )


def _first_offset(tables: Tables, run: RunState) -> int:
    sql = "SELECT min(log_offset) FROM runs WHERE run_id = {id:String}"
    return int(tables.query(sql, {"id": run.info.run_id})[0][0])


def _replay(topic: Topic, tables: Tables, run_id: str, start: int, end: int) -> None:
    fold = RunFold(tables)
    for batch in topic.log.batches(RESULTS, topic.partition_of(run_id), start, end, BATCH_BYTES):
        for partition, offset, event in topic.entries(batch, skipping=FlowPinned):
            if isinstance(event, RunEvent) and event.run_id == run_id:
                if isinstance(event, LinesRecorded):
                    _check_texts(event)
                fold.apply(partition, offset, event)
        fold.flush()


def _check_texts(event: LinesRecorded) -> None:
    """The fold trusts the hashes in an event. Lines from release 0.1.0 have none."""
    for line in event.lines:
        if line.content and line.content_hash not in (b"", line_content_hash(line.content)):
            raise IntegrityError(
                f"an event was altered at line {line.number}: its text does not match its hash",
                line=line.number,
            )
