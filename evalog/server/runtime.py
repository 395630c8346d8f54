"""One server or worker on one generation of the log: the installation, with every feature wired to it."""

from contextlib import ExitStack, suppress
from typing import Self

from evalog.projections.storage.tables import TableSets
from evalog.schemas.errors import UnavailableError
from evalog.server.access.logins import Logins
from evalog.server.access.secret_files import owner_token
from evalog.server.feature import all_features, catalog_sections
from evalog.server.http.listening import Listening
from evalog.server.wiring import Wiring
from evalog.streams.catalog.folding import Catalog
from evalog.streams.installation import Installation, Locations
from evalog.streams.logs.base import Log
from evalog.streams.processors.running import Processors
from evalog.streams.reactors.reactor import ReactorThreads, Stopping


class Runtime:
    """Opening it reads the catalog, and raises UnavailableError if the log is down. `start` sets it going."""

    def __init__(self, locations: Locations, listening: Listening) -> None:
        with ExitStack() as resources:
            installation = resources.enter_context(Installation(locations))
            catalog = Catalog(installation.log, catalog_sections())
            self.wiring = Wiring(
                {
                    Locations: locations,
                    Listening: listening,
                    Log: installation.log,
                    TableSets: installation.table_sets,
                    Catalog: catalog,
                    Processors: Processors(installation.log, installation.table_sets),
                    Logins: Logins(catalog, owner_token(locations.data_dir), listening.needs_login),
                    Stopping: Stopping(),
                }
            )
            self._resources = resources.pop_all()

    def start(self) -> None:
        """Starts the processors and the reactors. Raises IntegrityError if the tables are of another log."""
        get = self.wiring.get
        reactors = [get(reactor) for feature in all_features() for reactor in feature.reactors]
        with suppress(UnavailableError):
            get(Catalog).check_against(get(TableSets).current)
        self._resources.enter_context(get(Processors).running())
        self._resources.callback(get(ReactorThreads).stop)
        get(ReactorThreads).start(reactors)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._resources.close()
