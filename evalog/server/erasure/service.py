"""Checking a request to erase, and recording it. Whichever process leads then carries it out."""

import uuid

from msgspec.structs import replace

from evalog.schemas.api.erasure import Erasure, ErasurePreview, ErasureRequest, KeptRecord
from evalog.schemas.errors import ConflictError, InvalidInputError, NotFoundError, UnavailableError
from evalog.schemas.events.base import Actor
from evalog.schemas.events.erasure import ErasureKind, ErasureRequested
from evalog.schemas.names import check_text, now_ms
from evalog.schemas.traces import parse_trace_id
from evalog.server.erasure.planning import ErasurePlan, ErasurePlanner
from evalog.streams.installation import Installation
from evalog.streams.logs.base import DATASET_EDITS, RESULTS, TRACES

_KEPT_LISTED = 100


class Erasures:
    def __init__(self, installation: Installation) -> None:
        self._installation = installation
        self._catalog = installation.catalog

    def all(self) -> list[Erasure]:
        # Opening the tables drops those that held the text, which "completed" promises.
        self._installation.readable(DATASET_EDITS)
        problem = next((loop.problem for loop in self._installation.loops if loop.name == "erasure"), None)
        return [
            each if each.completion_time else replace(each, problem=problem)
            for each in self._catalog.current().erasures.all()
        ]

    def get(self, erasure_id: str) -> Erasure:
        if found := next((each for each in self.all() if each.erasure_id == erasure_id), None):
            return found
        raise NotFoundError(f"there is no erasure {erasure_id!r}")

    def preview(self, request: ErasureRequest) -> ErasurePreview:
        plan, datasets = self._plan(*self._target(request)), self._catalog.state.datasets
        kept = sorted({(datasets[link.dataset_id].name, link.record_id, link.trace_id) for link in plan.kept})
        listed = [KeptRecord(*each) for each in kept[:_KEPT_LISTED]]
        return ErasurePreview(plan.record_count, len(plan.trace_ids), plan.line_count, listed)

    def request(self, actor: Actor, request: ErasureRequest) -> Erasure:
        erasure_id = request.erasure_id or uuid.uuid4().hex
        if all(each.erasure_id != erasure_id for each in self.all()):
            kind, target, dataset_id = self._target(request)
            self._plan(kind, target, dataset_id)
            what = (kind, target, dataset_id or "", check_text(request.reason, "the reason"))
            self._catalog.submit(ErasureRequested(*what, erasure_id=erasure_id, time=now_ms(), actor=actor))
        return self.get(erasure_id)

    def _target(self, request: ErasureRequest) -> tuple[ErasureKind, str, str | None]:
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
        named = [each for each in list(catalog.datasets.values()) if name in (each.name, each.dataset_id)]
        live = [each for each in named if not each.deleted]
        deleted = [
            each for each in named if each.deleted and not catalog.erasures.covers_dataset(each.dataset_id)
        ]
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

    def _plan(self, kind: ErasureKind, target: str, dataset_id: str | None) -> ErasurePlan:
        installation = self._installation
        for topic in (DATASET_EDITS, TRACES, RESULTS):
            if problem := installation.runners[topic].problem:
                raise UnavailableError(problem)
            tables = installation.readable(topic)
        plan = ErasurePlanner(tables, installation.datasets.topic).plan(kind, target, dataset_id, now_ms())
        if not (plan.whole_dataset or plan.record_count or plan.trace_ids or plan.lines or plan.kept):
            raise NotFoundError(f"nothing is stored for the {kind} {target!r}")
        if plan.running:
            run = plan.running[0]
            raise ConflictError(
                f"the run {run.name!r} ({run.run_id}) is running and could store the text again; "
                "wait for it, or cancel it"
            )
        return plan
