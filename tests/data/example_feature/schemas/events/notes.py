"""Events of the `catalog` topic about notes."""

from evalog.schemas.events.catalog import CatalogEvent


class NoteAdded(CatalogEvent):
    trace_id: str
    text: str
