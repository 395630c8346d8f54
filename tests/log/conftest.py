import pytest

from tests.support.processes import Server


@pytest.fixture
def embedded(tmp_path, monkeypatch):
    server = Server(tmp_path).start()
    monkeypatch.setenv("EVALOG_URL", server.url)
    yield server
    server.kill()
