"""The catalog's erasures: those that were done, and those still to do."""

from datetime import datetime

from msgspec.structs import replace

from evalog.schemas.api.erasure import Erasure
from evalog.schemas.errors import NotFoundError
from evalog.schemas.events.erasure import ErasureCompleted, ErasureEvent, ErasureRequested
from evalog.schemas.names import to_datetime
from evalog.streams.catalog.effect import Effect


class ErasureCatalog:
    def __init__(self) -> None:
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
        """Whether one that is still to do could take text from the dataset."""
        return any(not each.completion_time and each.dataset_id in (None, dataset_id) for each in self.all())

    def has_completed_since(self, time: datetime) -> bool:
        return any(each.completion_time and each.completion_time >= time for each in self.all())

    def covers_dataset(self, dataset_id: str) -> bool:
        return any(each.kind == "dataset" and each.dataset_id == dataset_id for each in self.all())

    def decide(self, event: ErasureEvent) -> Effect:
        time = to_datetime(event.time)
        if isinstance(event, ErasureRequested):
            what = (event.kind, event.target, event.dataset_id or None, event.reason)
            requested = Erasure(event.erasure_id, *what, time, event.actor.name)
            return lambda: self._by_id.setdefault(event.erasure_id, requested)
        assert isinstance(event, ErasureCompleted)
        counts = {"records": event.records, "traces": event.traces, "lines": event.lines}
        completed = replace(self.find(event.erasure_id), completion_time=time, **counts)
        return lambda: self._by_id.update({event.erasure_id: completed})
