"""Routes for notes."""

from dataclasses import dataclass

from evalog.schemas.events.notes import NoteAdded
from evalog.schemas.names import check_text, now_ms
from evalog.server.access.caller import Caller
from evalog.server.access.guard import Access
from evalog.server.http.routes import API, Routes
from evalog.server.notes.catalog import NoteCatalog
from evalog.server.traces.service import Traces
from evalog.server.wiring import Service
from evalog.streams.catalog.folding import Catalog

routes = Routes(f"{API}/notes", tags=["notes"])


@dataclass
class Notes(Service):
    _catalog: Catalog
    _traces: Traces
    _caller: Caller

    def add(self, trace_id: str, text: str) -> list[str]:
        trace = self._traces.get(trace_id)
        self._caller.rights.require_experiment("write", trace.experiment)
        event = NoteAdded(trace.trace_id, check_text(text, "the note"), time=now_ms(), actor=self._caller.actor)
        return self._catalog.submit(event)[NoteCatalog].by_trace[trace.trace_id]


@routes.post("/{trace_id:str}", access=Access.DATA)
def add_note(notes: Notes, trace_id: str, data: str) -> list[str]:
    return notes.add(trace_id, data)
