"""The catalog's counts of dropped spans."""

from collections import deque

from evalog.schemas.api.dropped_spans import DroppedSpans
from evalog.schemas.events.dropped_spans import SpansDropped
from evalog.schemas.names import to_datetime
from evalog.streams.catalog.state import CatalogState, Effect, Section, no_effect

# A report is repeated soon or not at all, so only the newest ids are remembered.
_REMEMBERED_REPORTS = 1000


class DroppedSpanCatalog(Section):
    events = (SpansDropped,)

    def __init__(self, catalog: CatalogState) -> None:
        super().__init__(catalog)
        self._by_experiment: dict[str, DroppedSpans] = {}
        self._reports: deque[tuple[str, str]] = deque(maxlen=_REMEMBERED_REPORTS)

    def all(self) -> list[DroppedSpans]:
        return list(self._by_experiment.values())

    def decide(self, event: SpansDropped) -> Effect:
        if (report := (event.experiment, event.report_id)) in self._reports:
            return no_effect
        before = self._by_experiment.get(event.experiment)
        count = event.count + (before.count if before else 0)

        def apply() -> None:
            self._reports.append(report)
            self._by_experiment[event.experiment] = DroppedSpans(
                experiment=event.experiment, count=count, last_time=to_datetime(event.time)
            )

        return apply
