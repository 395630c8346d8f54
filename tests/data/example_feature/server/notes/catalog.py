"""The catalog's notes."""

from evalog.schemas.events.notes import NoteAdded
from evalog.streams.catalog.state import CatalogState, Effect, Section


class NoteCatalog(Section):
    events = (NoteAdded,)

    def __init__(self, catalog: CatalogState) -> None:
        super().__init__(catalog)
        self.by_trace: dict[str, list[str]] = {}

    def decide(self, event: NoteAdded) -> Effect:
        texts = [*self.by_trace.get(event.trace_id, []), event.text]
        return lambda: self.by_trace.update({event.trace_id: texts})
