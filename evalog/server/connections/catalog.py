"""The catalog's connections. Their secrets stay encrypted here."""

from evalog.schemas.errors import AlreadyExistsError, ConflictError, NotFoundError
from evalog.schemas.events.catalog import ConnectionDeleted, ConnectionSaved
from evalog.streams.catalog.state import CatalogState, Effect, Section, no_effect


class ConnectionCatalog(Section):
    events = (ConnectionSaved, ConnectionDeleted)

    def __init__(self, catalog: CatalogState) -> None:
        super().__init__(catalog)
        # For each connection's id, the event that last saved it.
        self._live: dict[str, ConnectionSaved] = {}
        self._ever_created: set[str] = set()

    def all(self) -> list[ConnectionSaved]:
        return list(self._live.values())

    def named(self, name: str) -> ConnectionSaved:
        for each in self.all():
            if each.name == name:
                return each
        raise NotFoundError(f"there is no connection {name!r}")

    def decide(self, event: ConnectionSaved | ConnectionDeleted) -> Effect:
        if isinstance(event, ConnectionDeleted):
            return lambda: self._live.pop(event.connection_id, None)
        old = self._live.get(event.connection_id)
        if event.revision == 1:
            if event.connection_id in self._ever_created:
                return no_effect
            if any(each.name == event.name for each in self.all()):
                raise AlreadyExistsError(f"there is already a connection {event.name!r}")
        elif old is None or event.revision != old.revision + 1:
            raise ConflictError(f"the connection {event.name!r} was changed meanwhile; try again")

        def save() -> None:
            self._ever_created.add(event.connection_id)
            self._live[event.connection_id] = event

        return save
