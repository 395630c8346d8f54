"""The flows that are kept on the server. Only the digests of their files are held here."""

import msgspec
from msgspec.structs import replace

from evalog.schemas.errors import AlreadyExistsError, ConflictError, NotFoundError
from evalog.schemas.events.base import Actor
from evalog.schemas.events.flows import FlowDeleted, FlowEvent, FlowSaved, FlowShared
from evalog.streams.catalog.state import CatalogState, Effect, Section


class FlowEntry(msgspec.Struct, frozen=True):
    # The event that saved each version, oldest first.
    saves: tuple[FlowSaved, ...]
    shared: bool = False

    @property
    def owner(self) -> Actor:
        return self.saves[0].actor

    def has_version(self, digest: str) -> bool:
        return any(save.digest == digest for save in self.saves)

    def is_visible_to(self, actor: Actor) -> bool:
        """An actor includes whether it is verified, so claiming the owner's name shows nothing."""
        return self.shared or actor == self.owner


def _no_such_flow(flow_id: str) -> NotFoundError:
    return NotFoundError(f"there is no flow {flow_id!r}, or it is private")


class FlowCatalog(Section):
    events = (FlowSaved, FlowShared, FlowDeleted)

    def __init__(self, catalog: CatalogState) -> None:
        super().__init__(catalog)
        self._live: dict[str, FlowEntry] = {}
        self._deleted: list[FlowEntry] = []

    def visible_to(self, actor: Actor) -> list[FlowEntry]:
        return [entry for entry in list(self._live.values()) if entry.is_visible_to(actor)]

    def find(self, flow_id: str, actor: Actor) -> FlowEntry:
        if (entry := self._live.get(flow_id)) and entry.is_visible_to(actor):
            return entry
        raise _no_such_flow(flow_id)

    def is_kept_private(self, digest: str, owner: Actor) -> bool:
        """Whether these files belong only to flows that the owner has not shared. Deleted flows count too."""
        entries = [*self._live.values(), *self._deleted]
        theirs = [entry for entry in entries if entry.owner == owner and entry.has_version(digest)]
        return bool(theirs) and not any(entry.shared for entry in theirs)

    def decide(self, event: FlowEvent) -> Effect:
        entry = self._live.get(event.flow_id)
        if isinstance(event, FlowSaved) and event.version == 1 and entry is None:
            changed = self._created(event)
        elif entry is None:
            raise _no_such_flow(event.flow_id)
        elif isinstance(event, FlowSaved):
            changed = _saved(entry, event)
        elif isinstance(event, FlowShared):
            changed = replace(entry, shared=event.shared)
        else:
            return lambda: self._deleted.append(self._live.pop(event.flow_id))
        return lambda: self._live.update({event.flow_id: changed})

    def _created(self, event: FlowSaved) -> FlowEntry:
        if any(
            each.owner == event.actor and each.saves[-1].name == event.name for each in self._live.values()
        ):
            raise AlreadyExistsError(f"you already have a flow {event.name!r}")
        return FlowEntry((event,))


def _saved(entry: FlowEntry, event: FlowSaved) -> FlowEntry:
    newest = entry.saves[-1]
    if event.version == newest.version + 1:
        return replace(entry, saves=(*entry.saves, event))
    if (event.version, event.digest) == (newest.version, newest.digest):
        # A retry of the last save.
        return entry
    raise ConflictError(
        f"the flow {newest.name!r} is now at version {newest.version}, and these edits were made to "
        f"version {event.version - 1}; nothing was saved",
        version=newest.version,
    )
