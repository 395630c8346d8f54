"""ClickHouse's own listener: its users and limits, how it stops, and evalog within the documented rights."""

import re
import signal
import time
from contextlib import closing

import psutil
import pytest

import evalog
from deploy.clickhouse.listener import evalog_grants
from evalog.projections.storage.clickhouse import ClickHouse, Database
from evalog.schemas.errors import UnavailableError
from evalog.schemas.names import DAY_MS, now_ms
from evalog.streams.logs.embedded import EmbeddedLog
from tests.support.manual import ROOT
from tests.support.processes import PASSWORDS, Server, eventually, http, new_clickhouse
from tests.support.spans import append_span, chat_trace, send


@pytest.fixture
def listener(tmp_path):
    listener = new_clickhouse(tmp_path / "clickhouse").start()
    yield listener
    listener.kill()


def run(listener, user, sql):
    with closing(ClickHouse(listener.url_for(user))) as clickhouse:
        return Database(clickhouse, "default").raw(sql, {}, None).decode().strip()


def test_evalog_has_the_documented_rights_and_no_others(listener):
    manual = (ROOT / "docs/operations.md").read_text()
    documented = [
        " ".join(each.split()) for each in re.findall(r"^(GRANT [^;]*)\sTO evalog;", manual, re.MULTILINE)
    ]
    assert documented == evalog_grants("evalog")

    def rights(statements):
        parsed = [re.match(r"GRANT (.*) ON (\S+)", each).groups() for each in statements]
        return {(right, target) for listed, target in parsed for right in listed.split(", ")}

    granted = run(listener, "evalog", "SHOW GRANTS").splitlines()
    assert rights(granted) == rights(documented + evalog_grants("test"))
    for statement in (
        "SELECT * FROM system.parts",
        "CREATE DATABASE other",
        "SELECT * FROM file('users.xml')",
    ):
        with pytest.raises(UnavailableError, match="ACCESS_DENIED"):
            run(listener, "evalog", statement)


def test_it_has_a_servers_limits_and_runs_nothing_without_a_password(listener):
    limits = "SELECT value FROM system.server_settings WHERE name LIKE 'max\\\\_%\\\\_size\\\\_to\\\\_drop'"
    assert run(listener, "admin", limits).split() == ["50000000000"] * 2
    [connection] = [
        each for each in psutil.Process(listener.process.pid).net_connections() if each.status == "LISTEN"
    ]
    assert connection.laddr == ("127.0.0.1", listener.port)
    for user, refusal in (
        ("default", "USER_SESSION_LIMIT_EXCEEDED"),
        ("evalog", "AUTHENTICATION_FAILED"),
        ("admin", "AUTHENTICATION_FAILED"),
    ):
        reply = http.request("POST", f"http://127.0.0.1:{listener.port}/?user={user}", body="SELECT 1")
        assert refusal in reply.data.decode()


@pytest.mark.slow
def test_it_keeps_its_data_through_a_kill_and_stops_cleanly_on_a_signal(listener):
    run(listener, "evalog", "CREATE DATABASE evalog")
    run(listener, "evalog", "CREATE TABLE evalog.kept (n UInt8) ENGINE = MergeTree ORDER BY n")
    for count, (number, status) in enumerate(
        [(signal.SIGKILL, -9), (signal.SIGINT, 0), (signal.SIGTERM, 0)], 1
    ):
        run(listener, "evalog", "INSERT INTO evalog.kept VALUES (1)")
        listener.process.send_signal(number)
        assert listener.process.wait(60) == status
        assert run(listener.start(), "evalog", "SELECT count() FROM evalog.kept") == str(count)


def test_parameters_and_statements_may_exceed_the_servers_limits_on_http_fields(listener):
    ids = [f"{number:032x}" for number in range(20_000)]
    values = {
        "Array(String)": [*ids, "it's \\ \n\t é"],
        "String": "') INSERT INTO {p0:String} %s \\N \r\n\0 é -- " * 10_000,
        "Array(Tuple(String, UInt64))": [("a'", 2**64 - 1)],
        "Array(Float64)": [0.1, -1e300, float("inf")],
        "Array(UInt32)": [],
        "Float64": 1e-7,
        "UInt64": 2**64 - 1,
    }
    with closing(ClickHouse(listener.url)) as clickhouse:
        database = Database(clickhouse, "default")
        typed = ", ".join(f"{{p{at}:{kind}}}" for at, kind in enumerate(values))
        parameters = {f"p{at}": value for at, value in enumerate(values.values())}
        assert database.query(f"SELECT {typed}", parameters) == [tuple(values.values())]
        many = {f"p{at}": "" for at in range(5000)}
        listed = ", ".join(f"{{{name}:String}}" for name in many)
        assert database.query(f"SELECT length([{listed}])", many) == [(5000,)]
        assert database.raw(f"SELECT length('{'x' * 200_000}') + {{n:UInt8}}", {"n": 1}, "CSV") == b"200001\n"
        database.command("CREATE DATABASE evalog")
        database.command("CREATE TABLE evalog.ids (id String) ENGINE = MergeTree ORDER BY id")
        database.command("INSERT INTO evalog.ids SELECT arrayJoin({ids:Array(String)})", {"ids": ids})
        by_key = (
            "SELECT count() FROM evalog.ids WHERE id IN {ids:Array(String)} SETTINGS force_primary_key = 1"
        )
        assert database.query(by_key, {"ids": ids[:5000]}) == [(5000,)]


def test_retention_a_rebuild_and_an_erasure_drop_tables_over_the_servers_limit(tmp_path, started, request):
    limits = {"max_table_size_to_drop": 1, "max_partition_size_to_drop": 1}
    listener = new_clickhouse(tmp_path / "clickhouse", settings=limits).start()
    request.addfinalizer(listener.kill)
    (tmp_path / "data").mkdir()
    with closing(EmbeddedLog(tmp_path / "data/log.sqlite")) as log:
        append_span(log, chat_trace("old", start=time.time() - 5 * 86400)[0], now_ms() - 5 * DAY_MS)
    server = started(Server(tmp_path, clickhouse=listener.url))
    [trace_id] = send(server, "app", chat_trace("new"))

    def databases():
        return run(listener, "admin", f"SHOW DATABASES LIKE '{server.name}_%'").split()

    [first] = databases()
    # Without evalog's own settings, the limit holds.
    login = {"X-ClickHouse-User": "admin", "X-ClickHouse-Key": PASSWORDS["admin"]}
    refusal = http.request(
        "POST", f"http://127.0.0.1:{listener.port}", body=f"DROP TABLE {first}.traces", headers=login
    )
    assert b"TABLE_SIZE_EXCEEDS_MAX_DROP_SIZE_LIMIT" in refusal.data
    days = f"SELECT uniqExact(day) FROM {first}.traces"
    assert run(listener, "admin", days) == "2"
    evalog.set_trace_retention(2)
    eventually(lambda: run(listener, "admin", days) == "1")
    server.rebuild()
    [rebuilt] = databases()
    assert rebuilt != first
    evalog.erase(trace_id=trace_id)
    eventually(lambda: len(left := databases()) == 1 and left != [rebuilt])
