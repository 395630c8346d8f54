"""Checking a request to erase, and recording it. Whichever process leads then carries it out."""

import uuid
from dataclasses import dataclass

from msgspec.structs import replace

from evalog.schemas.api.erasure import Erasure, ErasurePreview, ErasureRequest, KeptRecord
from evalog.schemas.errors import ConflictError, InvalidInputError, NotFoundError, UnavailableError
from evalog.schemas.events.base import Actor
from evalog.schemas.events.erasure import ErasureKind, ErasureRequested
from evalog.schemas.names import check_text, now_ms
from evalog.schemas.traces import parse_trace_id
from evalog.server.datasets.catalog import DatasetCatalog
from evalog.server.erasure.catalog import ErasureCatalog
from evalog.server.erasure.eraser import Eraser
from evalog.server.erasure.planning import ErasurePlanner
from evalog.server.erasure.policy import ErasurePlan
from evalog.server.wiring import Service
from evalog.streams.catalog.folding import Catalog
from evalog.streams.logs.base import DATASET_EDITS, RESULTS, TRACES
from evalog.streams.processors.running import Processors
from evalog.streams.reactors.reactor import ReactorThreads

_KEPT_LISTED = 100

# What is to be erased: its kind, its id, and the id of its dataset if it has one.
_Subject = tuple[ErasureKind, str, str | None]


@dataclass
class Erasures(Service):
    _catalog: Catalog
    _processors: Processors
    _reactors: ReactorThreads

    def _current(self) -> ErasureCatalog:
        # Opening the tables drops the old ones, which held the text. Only then is an erasure really complete.
        self._processors.readable(DATASET_EDITS)
        return self._catalog.current()[ErasureCatalog]

    def _shown(self, erasure: Erasure) -> Erasure:
        return (
            erasure
            if erasure.completion_time
            else replace(erasure, problem=self._reactors.problems.get(Eraser.name))
        )

    def all(self) -> list[Erasure]:
        return list(map(self._shown, self._current().all()))

    def get(self, erasure_id: str) -> Erasure:
        return self._shown(self._current().find(erasure_id))

    def preview(self, request: ErasureRequest) -> ErasurePreview:
        plan, datasets = self._plan(self._subject(request)), self._catalog.state[DatasetCatalog]
        kept = sorted(
            {(datasets.find(link.dataset_id).name, link.record_id, link.trace_id) for link in plan.kept}
        )
        listed = [
            KeptRecord(dataset=dataset, record_id=record_id, trace_id=trace_id)
            for dataset, record_id, trace_id in kept[:_KEPT_LISTED]
        ]
        return ErasurePreview(
            records=plan.record_count, traces=len(plan.trace_ids), lines=plan.line_count, kept=listed
        )

    def request(self, actor: Actor, request: ErasureRequest) -> Erasure:
        erasure_id = request.erasure_id or uuid.uuid4().hex
        if all(each.erasure_id != erasure_id for each in self.all()):
            kind, target, dataset_id = subject = self._subject(request)
            self._plan(subject)
            self._catalog.submit(
                ErasureRequested(
                    kind=kind,
                    target=target,
                    dataset_id=dataset_id or "",
                    reason=check_text(request.reason, "the reason"),
                    erasure_id=erasure_id,
                    time=now_ms(),
                    actor=actor,
                )
            )
        return self.get(erasure_id)

    def _subject(self, request: ErasureRequest) -> _Subject:
        named = [each for each in (request.dataset, request.trace_id, request.user_id) if each]
        if len(named) != 1 or (request.record_id and not request.dataset):
            raise InvalidInputError(
                "name one thing to erase: a dataset's record, a dataset, a trace or a user"
            )
        if request.trace_id:
            return "trace", parse_trace_id(request.trace_id), None
        if request.user_id:
            return "user", request.user_id, None
        dataset_id = self._dataset_id(named[0], whole=not request.record_id)
        return (
            ("record", request.record_id, dataset_id)
            if request.record_id
            else ("dataset", dataset_id, dataset_id)
        )

    def _dataset_id(self, name: str, whole: bool) -> str:
        """A deleted dataset has given up its name, but is still found by it here if it is the only one."""
        catalog = self._catalog.current()
        named = [each for each in catalog[DatasetCatalog].all() if name in (each.name, each.dataset_id)]
        live = [each for each in named if not each.deleted]
        deleted = [each for each in named if each.deleted and not each.erased]
        if live and not whole:
            return live[0].dataset_id
        if len(deleted) > 1 or (deleted and live):
            ids = ", ".join(each.dataset_id for each in deleted)
            raise InvalidInputError(
                f"several datasets have been called {name!r}; name a deleted one by its id: {ids}"
            )
        if deleted:
            return deleted[0].dataset_id
        if live:
            raise ConflictError(
                f"the dataset {live[0].name!r} is not deleted; delete it first, or name a record"
            )
        raise NotFoundError(
            f"the dataset {name!r} is already erased" if named else f"there is no dataset {name!r}"
        )

    def _plan(self, subject: _Subject) -> ErasurePlan:
        kind, target, dataset_id = subject
        for topic in (DATASET_EDITS, TRACES, RESULTS):
            if problem := self._processors.runners[topic].problem:
                raise UnavailableError(problem)
            tables = self._processors.readable(topic)
        plan = ErasurePlanner(tables, self._processors.topic(DATASET_EDITS)).plan(
            kind, target, dataset_id, now_ms()
        )
        if not (plan.whole_dataset or plan.record_count or plan.trace_ids or plan.lines or plan.kept):
            raise NotFoundError(f"nothing is stored for the {kind} {target!r}")
        if plan.running:
            run = plan.running[0]
            raise ConflictError(
                f"the run {run.name!r} ({run.run_id}) is running and could store the text again; "
                "wait for it, or cancel it"
            )
        return plan
