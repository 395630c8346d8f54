"""What this feature declares to the server."""

import logging
from dataclasses import dataclass

from msgspec.structs import replace

from evalog.schemas.events.notes import NoteAdded
from evalog.server.erasure.policy import Erasing
from evalog.server.feature import Feature
from evalog.server.notes.catalog import NoteCatalog
from evalog.server.notes.routes import routes
from evalog.streams.catalog.folding import Catalog
from evalog.streams.reactors.reactor import Reactor

logger = logging.getLogger(__name__)


@dataclass
class NoteCounter(Reactor):
    name = "notes"
    pause_seconds = 0.2

    _catalog: Catalog

    def step(self) -> None:
        logger.info("traces with notes: %d", len(self._catalog.state[NoteCatalog].by_trace))


def blank_note(event: NoteAdded, erasing: Erasing) -> NoteAdded:
    return replace(event, text="") if event.trace_id in erasing.plan.trace_ids else event


FEATURE = Feature(routes=[routes], catalog=[NoteCatalog], reactors=[NoteCounter], erasure={NoteAdded: blank_note})
