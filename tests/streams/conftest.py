"""The embedded log and engine inside the test process, for tests that drive processors by hand."""

import pytest

from evalog.projections.storage.clickhouse import ClickHouse
from evalog.projections.storage.tables import TableSets
from evalog.streams.logs.embedded import EmbeddedLog


@pytest.fixture(scope="session")
def store(tmp_path_factory):
    store = TableSets(ClickHouse(tmp_path_factory.mktemp("tables")))
    yield store
    store.clickhouse.close()


@pytest.fixture
def tables(store):
    with store.scratch() as scratch:
        yield scratch


@pytest.fixture
def log(tmp_path):
    log = EmbeddedLog(tmp_path / "log.sqlite")
    yield log
    log.close()
