"""Events of the `catalog` topic about flows that are kept on the server."""

from evalog.schemas.events.catalog import CatalogEvent


class FlowEvent(CatalogEvent, kw_only=True):
    flow_id: str
