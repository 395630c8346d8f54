"""The catalog's erasures: those that were done, and those still to do."""

from datetime import datetime

from msgspec.structs import replace

from evalog.schemas.api.erasure import Erasure
from evalog.schemas.errors import NotFoundError
from evalog.schemas.events.erasure import ErasureCompleted, ErasureRequested
from evalog.schemas.names import to_datetime
from evalog.server.datasets.catalog import DatasetCatalog
from evalog.streams.catalog.state import CatalogState, Effect, Section, no_effect


class ErasureCatalog(Section):
    events = (ErasureRequested, ErasureCompleted)

    def __init__(self, catalog: CatalogState) -> None:
        super().__init__(catalog)
        self._by_id: dict[str, Erasure] = {}

    def all(self) -> list[Erasure]:
        return list(self._by_id.values())

    def find(self, erasure_id: str) -> Erasure:
        if erasure_id not in self._by_id:
            raise NotFoundError(f"there is no erasure {erasure_id!r}")
        return self._by_id[erasure_id]

    def pending(self) -> Erasure | None:
        return next((each for each in self.all() if each.completion_time is None), None)

    def may_reach(self, dataset_id: str) -> bool:
        """Whether an erasure that is still to be done could take text from the dataset."""
        return any(not each.completion_time and each.dataset_id in (None, dataset_id) for each in self.all())

    def has_completed_since(self, time: datetime) -> bool:
        return any(each.completion_time and each.completion_time >= time for each in self.all())

    def decide(self, event: ErasureRequested | ErasureCompleted) -> Effect:
        if isinstance(event, ErasureRequested):
            return self._request(event)
        completed = replace(
            self.find(event.erasure_id),
            completion_time=to_datetime(event.time),
            records=event.records,
            traces=event.traces,
            lines=event.lines,
        )
        return lambda: self._by_id.update({event.erasure_id: completed})

    def _request(self, event: ErasureRequested) -> Effect:
        is_whole_dataset = event.kind == "dataset"
        mark_dataset = (
            self.catalog[DatasetCatalog].decide_erasure(event.dataset_id) if is_whole_dataset else no_effect
        )
        requested = Erasure(
            erasure_id=event.erasure_id,
            kind=event.kind,
            target=event.target,
            dataset_id=event.dataset_id or None,
            reason=event.reason,
            time=to_datetime(event.time),
            actor=event.actor.name,
        )

        def request() -> None:
            mark_dataset()
            self._by_id.setdefault(event.erasure_id, requested)

        return request
