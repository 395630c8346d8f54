"""Carrying out the erasures that the catalog holds. A crash at any point leaves the request to be done again."""

import time
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from evalog.projections.datasets.revisions import Revisions
from evalog.projections.erasure.missing_text import erased_keys, has_lost_inputs_or_outputs
from evalog.projections.erasure.records import revisions_of_records
from evalog.projections.storage.tables import Tables, TableSets
from evalog.schemas.api.erasure import Erasure
from evalog.schemas.encoding.changes import remove_keys
from evalog.schemas.errors import IntegrityError, UnavailableError, cause_of
from evalog.schemas.events.base import Actor, Event
from evalog.schemas.events.datasets import ContentErased, RecordChange, RecordsEdited
from evalog.schemas.events.erasure import ErasureCompleted, ErasureRequested
from evalog.schemas.events.runs import RunEnded
from evalog.schemas.events.traces import TracesDeleted
from evalog.schemas.names import now_ms, to_ms
from evalog.server.erasure.catalog import ErasureCatalog
from evalog.server.erasure.planning import ErasurePlanner, stored_head
from evalog.server.erasure.policy import ErasedRecords, Erasing, ErasurePlan
from evalog.server.feature import erasure_policies
from evalog.streams.catalog.folding import Catalog
from evalog.streams.logs.base import CATALOG, DATASET_EDITS, RESULTS, TRACES, Log, LogMessage
from evalog.streams.logs.topic import Topic, in_messages
from evalog.streams.processors.replay import replay
from evalog.streams.processors.running import Processors
from evalog.streams.reactors.reactor import Reactor, Stopping
from evalog.streams.upkeep.copying import copy_log

_CATCH_UP_SECONDS = 60
# How long to wait after a failed attempt. An embedded log takes writes again meanwhile.
_RETRY_SECONDS = 30
_WHY_CANCELLED = "some of its data has been erased"


def blank_user_id(event: ErasureRequested, erasing: Erasing) -> ErasureRequested:
    """The request to erase a user names that user, so it is blanked too."""
    return (
        replace(event, target="") if (event.erasure_id, event.kind) == (erasing.erasure_id, "user") else event
    )


@dataclass
class Eraser(Reactor):
    """Carries out pending erasures, in the process that leads."""

    name = "erasure"
    pause_seconds = 1

    _log: Log
    _table_sets: TableSets
    _catalog: Catalog
    _processors: Processors
    _stopping: Stopping
    # When the last attempt failed, and why.
    _failure: tuple[float, str] | None = field(default=None, init=False)

    def step(self) -> None:
        if (
            not (erasure := self._catalog.state[ErasureCatalog].pending())
            or not self._processors.leads()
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
            planner = ErasurePlanner(self._caught_up_tables(), Topic(self._log, DATASET_EDITS))
            plan = planner.plan(erasure.kind, erasure.target, erasure.dataset_id, to_ms(erasure.time))
            erasing, policies = Erasing(erasure.erasure_id, plan), erasure_policies()

            def rewrite(message: LogMessage, event: Event) -> Event:
                self._check_running()
                if (policy := policies.get(type(event))) is None:
                    raise IntegrityError(f"no feature says how to erase a {type(event).__name__} event")
                erasing.message = message
                blanked = policy(event, erasing)
                return event if blanked == event else blanked

            copy_log(self._log, log, rewrite)
            with self._table_sets.of_successor(log.generation) as tables:
                self._replay(log, tables)
                _Conclusion(erasure, plan, log, tables).append(erasing.blanked_keys)
                self._replay(log, tables)

    def _replay(self, log: Log, tables: Tables) -> None:
        """Builds the tables of the copy. All of it must be readable, since the original is about to be deleted."""
        if problems := replay(log, tables, self._stopping):
            raise IntegrityError(f"the copy of the log cannot be read: {problems[0]}")
        self._check_running()

    def _check_running(self) -> None:
        if self._stopping.is_set():
            raise UnavailableError("the process is stopping")

    def _caught_up_tables(self) -> Tables:
        tables, log = self._table_sets.refresh(), self._log
        for topic in (DATASET_EDITS, TRACES, RESULTS):
            for partition, (start, end) in enumerate(zip(log.starts(topic), log.ends(topic), strict=True)):
                if end > start and not tables.checkpoints.wait_for(
                    topic, partition, end - 1, _CATCH_UP_SECONDS
                ):
                    raise UnavailableError(f"the tables have not caught up with {topic}[{partition}]")
        return tables


class _Conclusion:
    """Appends the events that finish an erasure. They delete what was blanked, and record who asked for it."""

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
        # These runs began after the request was checked but before it was recorded, so they may hold the text.
        for run in plan.running:
            ended = RunEnded(self._actor, "cancelled", _WHY_CANCELLED, run_id=run.run_id, time=time)
            Topic(self._log, RESULTS).append(run.run_id, ended)
        completed = ErasureCompleted(
            records=plan.record_count,
            traces=len(plan.trace_ids),
            lines=plan.line_count,
            erasure_id=self._erasure.erasure_id,
            time=time,
            actor=self._actor,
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
        erased = self._plan.records.get(dataset_id, ErasedRecords()).ids
        touched = {link.record_id for link in self._plan.kept if link.dataset_id == dataset_id}
        revisions = revisions_of_records(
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
