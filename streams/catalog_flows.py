"""The flows that are kept on the server."""

from collections.abc import Callable

from evalog.schemas.errors import IntegrityError
from evalog.schemas.events.flows import FlowEvent


class FlowCatalog:
    def decide(self, event: FlowEvent) -> Callable[[], object]:
        raise IntegrityError(f"a {type(event).__name__} event does not belong in the catalog")
