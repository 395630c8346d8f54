"""A later release whose tables differ starts on the released tables, and brings them up to date by itself."""

import sqlite3
from contextlib import closing

import pytest

import evalog
from evalog.projections.storage.clickhouse import ClickHouse, Database
from evalog.projections.storage.tables import Tables, TableSets
from tests.released.installation import unpack
from tests.released.test_released import assert_same_answers, assert_takes_new_work
from tests.support.next_release import next_release, waiting_for
from tests.support.processes import Server, Worker, as_admin, eventually, is_listening, unique
from tests.support.spans import body_of, chat_trace, id_of

NEW_COLUMN = "ALTER TABLE runs ADD COLUMN IF NOT EXISTS added_later String;\n"
# On tables that hold rows, this would lose them. So the answers are right only if the tables were rebuilt.
NEW_TABLES = "TRUNCATE TABLE revisions;\nTRUNCATE TABLE traces;\nTRUNCATE TABLE run_lines;\n"


@pytest.fixture
def add_migration(tmp_path, monkeypatch):
    def add(name, sql):
        package = next_release(tmp_path / "release", monkeypatch)
        (package / "projections" / "migrations" / name).write_text(sql)

    return add


@pytest.fixture
def released(tmp_path):
    server = Server(tmp_path)
    unpack(server.data_dir)
    yield server
    server.kill()


def test_a_migration_is_applied_to_the_tables_where_they_are(released, add_migration, started):
    # Today's own migrations rebuild the released tables, so they go first.
    started(released).stop()
    add_migration("9999_later.sql", NEW_COLUMN)
    assert_same_answers(started(released))
    assert released.has_printed("migrating the tables: 9999_later.sql")
    assert not released.has_printed("rebuil")


def test_a_migration_can_have_the_tables_rebuilt_once(released, add_migration, started):
    add_migration("9999_later.rebuild.sql", NEW_TABLES)
    assert_same_answers(started(released))
    # Several of the migrations that these tables lack ask for a rebuild, and one serves them all.
    assert released.printed().count("this release rebuilds the tables from the log: 0 of ") == 1
    assert released.has_printed("messages (100%)")
    released.stop()
    assert_same_answers(released.start())
    assert not released.has_printed("rebuil")
    assert_takes_new_work(released)


def status_of(server):
    return is_listening(server.port) and server.request("GET", "/api/v1/status").json()


def test_spans_are_taken_until_the_rebuild_is_done_and_a_crash_loses_none(released, add_migration, started):
    go_on = released.data_dir / "go-on"
    add_migration("9999_later.rebuild.sql", NEW_TABLES + waiting_for(go_on))
    released.launch()
    assert "the tables are being rebuilt" in eventually(lambda: status_of(released))["unready"]
    assert released.request("GET", "/api/v1/traces").status == 503
    # Processors that wait for the upgrade are not stuck, so they must set off no alarm.
    eventually(lambda: "upgrade" in status_of(released)["problems"])
    assert [each["problem"] for each in status_of(released)["topics"]] == [None] * 4
    assert not released.has_printed("is waiting")
    spans = chat_trace("sent meanwhile")
    headers = {"Content-Type": "application/x-protobuf"}
    assert released.request("POST", "/v1/traces", body=body_of(spans), headers=headers).status == 200
    released.kill()

    go_on.touch()
    started(released)
    assert evalog.get_trace(id_of(spans)).question == "sent meanwhile"
    assert all(each.verify() for each in evalog.search_datasets())


def test_new_tables_that_were_left_half_made_are_not_taken_for_old_ones(tmp_path, add_migration, started):
    """A process that starts while another is still making the tables finds them in the same state."""
    server = Server(tmp_path)
    go_on = server.data_dir / "go-on"
    add_migration("9999_later.rebuild.sql", waiting_for(go_on))
    try:
        server.launch()
        assert "rebuilt" not in eventually(lambda: status_of(server))["unready"]
    finally:
        server.kill()
    go_on.touch()
    assert not started(server).has_printed("rebuil")


@pytest.mark.slow
def test_tables_that_were_replaced_are_dropped_and_stay_so(clickhouse, monkeypatch):
    url = f"{clickhouse}/{unique('evalog')}"
    first = TableSets(ClickHouse(url))
    old = first.current
    with first.replacement() as new:
        pass

    def sets_of_tables():
        return {name for (name,) in new.query("SHOW DATABASES") if name.startswith(old.name)}

    # A crash between the switch and the drop leaves the old tables, where no retention would reach them.
    Tables(first.clickhouse, old.name)
    assert sets_of_tables() == {old.name, new.name}
    assert (TableSets(ClickHouse(url)).current.name, sets_of_tables()) == (new.name, {new.name})

    # This process learns which tables are current just before another switches, and opens them just after.
    late = TableSets(ClickHouse(url))
    stale = [old.name]
    monkeypatch.setattr(late, "_current_name", lambda: stale.pop() if stale else new.name)
    assert (late.current.name, sets_of_tables()) == (new.name, {new.name})


@pytest.mark.slow
def test_tables_of_another_log_are_not_thrown_away(released, add_migration):
    add_migration("9999_later.rebuild.sql", NEW_TABLES)
    with closing(sqlite3.connect(released.data_dir / "log.sqlite")) as log, log:
        log.execute("DELETE FROM messages WHERE topic = 'dataset-edits'")
    released.launch()
    cause = eventually(lambda: (status := status_of(released)) and status["problems"].get("upgrade"))
    assert "but the tables have read to" in cause
    assert not released.has_printed("have been rebuilt")


def test_a_server_and_a_worker_upgrade_shared_tables_together(
    tmp_path, add_migration, started, kafka, clickhouse
):
    server = Server(tmp_path, kafka, clickhouse)
    unpack(server.data_dir)
    server.cli("log", "copy", *server.locations)
    home = Database(ClickHouse(as_admin(server.clickhouse)), "default")

    def sets_of_tables():
        return {name for (name,) in home.query("SHOW DATABASES") if name.startswith(f"{server.name}_")}

    before = sets_of_tables()
    add_migration("9999_later.rebuild.sql", NEW_COLUMN)
    worker = Worker(tmp_path / "worker.log", server).launch()
    try:
        assert_same_answers(started(server))
        eventually(worker.has_started, 60)
        assert "Traceback" not in worker.output.read_text()
    finally:
        worker.kill()
    assert (len(before), len(sets_of_tables()), before & sets_of_tables()) == (1, 1, set())
