"""Fixtures. A test that takes `server` or `own_server` runs twice: embedded, and on Kafka with ClickHouse over HTTP."""

import os

import pytest

import evalog
from deploy.kafka.broker import QUICK_START, Broker
from tests.support.metrics import scraped
from tests.support.processes import Server, free_port, new_clickhouse, unique

SET_UPS = ["embedded", "kafka"]
# A test that uses one of these fixtures, directly or through another, gets that marker. `make quick` leaves it out.
MARKERS_BY_FIXTURE = {
    "kafka": "kafka",
    "secured": "kafka",
    "browser": "browser",
    "own_server": "slow",
    "started": "slow",
    "mlflow_clients": "slow",
    "mlflow_url": "slow",
    "repository": "slow",
}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        for fixture in MARKERS_BY_FIXTURE.keys() & item.fixturenames:
            item.add_marker(MARKERS_BY_FIXTURE[fixture])
        # `server` and its like ask for Kafka only while they run, by their parameter.
        parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
        if any(isinstance(each, str) and each == "kafka" for each in parameters):
            item.add_marker("kafka")


@pytest.fixture(autouse=True)
def no_outside_settings(monkeypatch):
    """Nothing in the developer's environment may point a test at real data."""
    for name in [
        name for name in os.environ if name.startswith("EVALOG_") and not name.startswith("EVALOG_TEST_")
    ]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("EVALOG_URL", "http://127.0.0.1:1")
    monkeypatch.setenv("EVALOG_USER", "tester")


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    broker = Broker(tmp_path_factory.mktemp("kafka"), free_port(), free_port(), java_options=QUICK_START)
    broker.start()
    yield broker.address
    broker.kill()


@pytest.fixture(scope="session")
def clickhouse(tmp_path_factory):
    """The URL of the server that EVALOG_TEST_CLICKHOUSE names, or else of ClickHouse's listener from chDB.

    The listener's URL has the login of a user with only the documented rights. See `as_admin` for more.
    """
    if url := os.environ.get("EVALOG_TEST_CLICKHOUSE"):
        yield url.rstrip("/")
        return
    listener = new_clickhouse(tmp_path_factory.mktemp("clickhouse")).start()
    yield listener.url
    listener.kill()


def _server_for(request, set_up, directory):
    if set_up == "embedded":
        return Server(directory)
    return Server(directory, request.getfixturevalue("kafka"), request.getfixturevalue("clickhouse"))


def _assert_that_faust_carried_the_work(server):
    """The runner's fallback would hide a broken Faust from every test. It may fetch a few on a busy machine."""
    samples = scraped(server.url)
    for topic in (key[1] for key in samples if key[0] == "delivered_messages_total"):
        delivered, fetched = (samples[f"{way}_messages_total", topic] for way in ("delivered", "fetched"))
        assert fetched <= max(delivered, 10), (
            f"of {topic}, Faust delivered {delivered} and {fetched} were fetched"
        )


@pytest.fixture(scope="session")
def shared_servers(request, tmp_path_factory):
    started = {}

    def server_for(set_up):
        if set_up not in started:
            started[set_up] = _server_for(request, set_up, tmp_path_factory.mktemp(set_up))
            started[set_up].start()
        return started[set_up]

    yield server_for
    try:
        if "kafka" in started:
            _assert_that_faust_carried_the_work(started["kafka"])
    finally:
        for each in started.values():
            each.kill()
    for each in started.values():
        assert "Traceback" not in each.output.read_text(), each.output.read_text()


@pytest.fixture(params=SET_UPS)
def server(request, shared_servers, monkeypatch):
    """A server that other tests share, so use `name` for whatever is created. The SDK points at it."""
    shared = shared_servers(request.param)
    monkeypatch.setenv("EVALOG_URL", shared.url)
    return shared


@pytest.fixture(params=SET_UPS)
def own_server(request, tmp_path, monkeypatch):
    """A server for this test alone, to stop, kill and rebuild. The SDK points at it."""
    own = _server_for(request, request.param, tmp_path)
    monkeypatch.setenv("EVALOG_URL", own.url)
    try:
        yield own.start()
    finally:
        own.kill()


@pytest.fixture
def started(monkeypatch):
    """Starts a server, points the SDK at it, and kills it after the test."""
    servers = []

    def start(server):
        servers.append(server)
        monkeypatch.setenv("EVALOG_URL", server.url)
        return server.start()

    yield start
    for server in servers:
        server.kill()


@pytest.fixture
def name():
    return unique("test")


@pytest.fixture
def ds(server, name):
    return evalog.create_dataset(name)
