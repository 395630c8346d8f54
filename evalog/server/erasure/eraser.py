"""Carrying out the erasures that the catalog holds. A crash at any point leaves the request to be done again."""

import threading
import time
from collections.abc import Callable
from typing import Any

from evalog.projections import erasure as find
from evalog.projections.datasets.erased import erased_keys, has_lost_inputs_or_outputs
from evalog.projections.datasets.revisions import Revisions
from evalog.projections.storage.tables import Tables, TableSets
from evalog.schemas.api.erasure import Erasure
from evalog.schemas.encoding.changes import remove_keys
from evalog.schemas.errors import IntegrityError, UnavailableError, cause_of
from evalog.schemas.events.base import Actor, Event
from evalog.schemas.events.datasets import ContentErased, RecordChange, RecordsEdited
from evalog.schemas.events.erasure import ErasureCompleted
from evalog.schemas.events.runs import RunEnded
from evalog.schemas.events.traces import TracesDeleted
from evalog.schemas.names import now_ms, to_ms
from evalog.server.erasure.blanking import Blanker
from evalog.server.erasure.planning import ErasurePlan, ErasurePlanner, stored_head
from evalog.server.erasure.run_search import Records
from evalog.streams.catalog.catalog import Catalog
from evalog.streams.logs.base import CATALOG, DATASET_EDITS, RESULTS, TRACES, Log, LogMessage
from evalog.streams.logs.topic import Topic, in_messages
from evalog.streams.processors.replay import replay
from evalog.streams.upkeep.copying import copy_log

_CATCH_UP_SECONDS = 60
# An embedded log takes writes again between attempts.
_RETRY_SECONDS = 30
_OVERTAKEN = "some of its data has been erased"


class Eraser:
    def __init__(self, log: Log, table_sets: TableSets, catalog: Catalog, stopping: threading.Event) -> None:
        self._log = log
        self._table_sets = table_sets
        self._catalog = catalog
        self._stopping = stopping
        self._failure: tuple[float, str] | None = None

    def step(self, leads: Callable[[], bool]) -> None:
        if (
            not (erasure := self._catalog.state.erasures.pending())
            or not leads()
            or self._log.is_superseded()
        ):
            return
        if self._failure and time.monotonic() - self._failure[0] < _RETRY_SECONDS:
            raise UnavailableError(self._failure[1])
        try:
            self._erase(erasure)
        except Exception as error:
            self._failure = (time.monotonic(), cause_of(error))
            raise

    def _erase(self, erasure: Erasure) -> None:
        with self._log.successor() as log:
            planner = ErasurePlanner(self._tables_at_rest(), Topic(self._log, DATASET_EDITS))
            plan = planner.plan(erasure.kind, erasure.target, erasure.dataset_id, to_ms(erasure.time))
            blanker = Blanker(erasure, plan)

            def rewrite(message: LogMessage, event: Event) -> Event:
                self._check_running()
                return blanker.rewrite(message, event)

            copy_log(self._log, log, rewrite)
            with self._table_sets.of_successor(log.generation) as tables:
                self._replay(log, tables)
                _Conclusion(erasure, plan, log, tables).append(blanker.keys)
                self._replay(log, tables)

    def _replay(self, log: Log, tables: Tables) -> None:
        """The switch deletes the only other log, so this one must be readable to its end."""
        if problems := replay(log, tables, self._stopping):
            raise IntegrityError(f"the copy of the log cannot be read: {problems[0]}")
        self._check_running()

    def _check_running(self) -> None:
        if self._stopping.is_set():
            raise UnavailableError("the process is stopping")

    def _tables_at_rest(self) -> Tables:
        tables, log = self._table_sets.refresh(), self._log
        for topic in (DATASET_EDITS, TRACES, RESULTS):
            for partition, (start, end) in enumerate(zip(log.starts(topic), log.ends(topic), strict=True)):
                if end > start and not tables.checkpoints.wait_for(
                    topic, partition, end - 1, _CATCH_UP_SECONDS
                ):
                    raise UnavailableError(f"the tables have not caught up with {topic}[{partition}]")
        return tables


class _Conclusion:
    """The first events of the new generation: they remove what is now hollow, and say who had it erased."""

    def __init__(self, erasure: Erasure, plan: ErasurePlan, log: Log, tables: Tables) -> None:
        self._erasure = erasure
        self._plan = plan
        self._log = log
        self._tables = tables
        self._actor = Actor(erasure.actor, verified=True)
        self._edits = Topic(log, DATASET_EDITS)

    def append(self, keys: dict[str, set[str]]) -> None:
        plan, time = self._plan, now_ms()
        for dataset_id, blanked in keys.items():
            if changes := self._removals(dataset_id):
                self._edits.append(
                    dataset_id, RecordsEdited(**self._header(dataset_id, "removal"), changes=changes)
                )
            self._edits.append(
                dataset_id, ContentErased(**self._header(dataset_id, "note"), keys=sorted(blanked))
            )
        if whole := plan.whole_dataset:
            self._edits.append(whole, ContentErased(**self._header(whole, "note"), keys=None))
        traces = Topic(self._log, TRACES)
        for partition in range(self._log.partitions(TRACES)):
            trace_ids = sorted(each for each in plan.trace_ids if traces.partition_of(each) == partition)
            traces.append_each(
                (partition, TracesDeleted(self._actor, some, time=time))
                for some in in_messages(trace_ids, len)
            )
        # They began between the request's check and the request, and may hold the text.
        for run in plan.running:
            ended = RunEnded(self._actor, "cancelled", _OVERTAKEN, run_id=run.run_id, time=time)
            Topic(self._log, RESULTS).append(run.run_id, ended)
        counts = (plan.record_count, len(plan.trace_ids), plan.line_count)
        completed = ErasureCompleted(
            *counts, erasure_id=self._erasure.erasure_id, time=time, actor=self._actor
        )
        Topic(self._log, CATALOG).append(CATALOG, completed)

    def _header(self, dataset_id: str, step: str) -> dict[str, Any]:
        commit_id = f"erasure-{self._erasure.erasure_id}-{step}"
        return {
            "dataset_id": dataset_id,
            "commit_id": commit_id,
            "request_hash": commit_id,
            "time": now_ms(),
            "actor": self._actor,
            "origin": "erasure",
            "message": self._erasure.reason,
            "schema_revision": stored_head(self._tables, self._edits, dataset_id)
            .read_state()
            .schema_revision,
        }

    def _removals(self, dataset_id: str) -> list[RecordChange]:
        """Deletes the erased records, and takes from others the values that an erased trace had given them."""
        erased = self._plan.records.get(dataset_id, Records()).ids
        touched = {link.record_id for link in self._plan.kept if link.dataset_id == dataset_id}
        revisions = find.revisions_of_records(
            Revisions.at_head(self._tables, stored_head(self._tables, self._edits, dataset_id)),
            erased | touched,
        )
        changes = []
        for record_id, newest in {each.record_id: each for each in revisions}.items():
            if not newest.content_hash:
                continue
            if record_id in erased or has_lost_inputs_or_outputs(newest):
                changes.append(RecordChange("delete", record_id))
            elif paths := erased_keys(newest):
                changes.append(RecordChange("edit", record_id))
                remove_keys(changes[-1], paths)
        return changes
