"""What a person sees while a new release rebuilds the tables."""

import pytest
from playwright.sync_api import expect

from tests.released.installation import unpack
from tests.support.next_release import next_release, waiting_for
from tests.support.processes import Server, eventually, is_listening


@pytest.fixture
def server(tmp_path, monkeypatch):
    """The released installation, whose rebuild cannot finish until its data directory has the file `go-on`."""
    server = Server(tmp_path)
    unpack(server.data_dir)
    migrations = next_release(tmp_path / "release", monkeypatch) / "projections" / "migrations"
    (migrations / "9999_later.rebuild.sql").write_text(waiting_for(server.data_dir / "go-on"))
    monkeypatch.setenv("EVALOG_URL", server.url)
    server.launch()
    try:
        eventually(lambda: is_listening(server.port), 60)
        yield server
    finally:
        server.kill()


def test_every_tab_says_why_it_waits_and_fills_by_itself(app, server):
    notice = app.page.get_by_role("status").filter(has_text="the tables are being rebuilt")
    for tab in ("traces", "runs", "datasets"):
        app.open(tab)
        expect(notice).to_be_visible()

    (server.data_dir / "go-on").touch()
    eventually(server.is_healthy, 60)
    app.expect_text("No datasets yet")
    expect(notice).to_be_hidden()
