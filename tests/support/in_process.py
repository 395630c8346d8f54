"""The server's parts inside the test's own process, for tests that drive them by hand."""

from evalog.server.feature import catalog_sections
from evalog.server.http.listening import Listening
from evalog.server.runtime import Runtime
from evalog.streams.catalog.folding import Catalog
from evalog.streams.installation import Locations


def catalog_of(log):
    return Catalog(log, catalog_sections())


def runtime_in(data_dir):
    """An embedded installation with every feature wired to it. Nothing runs until `start` is called."""
    return Runtime(Locations(data_dir), Listening("127.0.0.1", None))
