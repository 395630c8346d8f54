"""The event that counts the spans which apps could not send."""

from evalog.schemas.events.catalog import CatalogEvent


class SpansDropped(CatalogEvent):
    """An app says how many spans it could not send since its last report."""

    report_id: str
    experiment: str
    count: int
