"""Events of the `catalog` topic about flows that are kept on the server."""

from evalog.schemas.events.catalog import CatalogEvent


class FlowEvent(CatalogEvent, kw_only=True):
    flow_id: str


class FlowSaved(FlowEvent):
    """Version 1 creates the flow, and its actor owns it. The files are those pinned with `digest`."""

    version: int
    name: str
    description: str
    digest: str
    message: str


class FlowShared(FlowEvent):
    shared: bool


class FlowDeleted(FlowEvent):
    """Deletes a saved flow. Runs that were made with it keep its files."""
