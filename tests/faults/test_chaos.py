"""The history checker: with no faults, with lost replies, on a cluster in trouble, and with promises broken."""

from copy import deepcopy
from dataclasses import replace
from statistics import mode

import pytest

from deploy.kafka.broker import QUICK_START, Broker
from evalog.projections.storage.clickhouse import ClickHouse
from evalog.projections.storage.tables import TableSets
from tests.faults.chaos import chaos_round
from tests.faults.checker import violations
from tests.faults.cluster import PATIENCE
from tests.faults.history import ACKNOWLEDGED, REJECTED
from tests.faults.lossy_proxy import LossyProxy
from tests.faults.workload import Workload
from tests.support.processes import Server, as_admin, eventually, free_port


@pytest.mark.kafka
@pytest.mark.timeout(900)
def test_a_short_round_of_chaos(tmp_path):
    """The seed's faults kill a broker, a worker and ClickHouse, restart a server, and depose others by a pause."""
    assert chaos_round(tmp_path, seed=5195, faults=10) == []


@pytest.mark.kafka
@pytest.mark.timeout(600)
def test_replies_that_kafka_and_clickhouse_lose_or_cut_short(tmp_path, clickhouse, started, monkeypatch):
    monkeypatch.setenv("EVALOG_RETRY_SECONDS", str(PATIENCE))
    port = free_port()
    with LossyProxy(port) as to_kafka, LossyProxy.before(clickhouse) as to_tables:
        advertised = {"advertised.listeners": f"PLAINTEXT://{to_kafka.address}"}
        broker = Broker(tmp_path / "kafka", port, free_port(), settings=advertised, java_options=QUICK_START)
        broker.start()
        try:
            server = started(Server(tmp_path, to_kafka.address, to_tables.url))
            workload = Workload([server], seed=1, pace=0.2)
            with workload.running():
                to_kafka.share = to_tables.share = 0.02
                eventually(
                    lambda: min(workload.progress()) > 5 and min(to_kafka.lost, to_tables.lost) > 10,
                    PATIENCE,
                )
                to_kafka.share = to_tables.share = 0
            workload.settle(PATIENCE)
            assert violations(workload.history, workload.outcome()) == []
        finally:
            broker.kill()


def kinds(history, outcome):
    return {violation.partition(":")[0] for violation in violations(history, outcome)}


def first(items, outcome):
    return next(each for each in items if each.outcome == outcome)


def lies(history):
    """What a client would have recorded if a promise had been broken, by the violation that must be found."""
    write, read = first(history.writes, ACKNOWLEDGED), max(history.reads, key=lambda each: each.version)
    earlier = replace(read, version=0, records=0, last_commit=None, began=read.ended + 1)
    return {
        "lost": lambda history: history.writes.append(replace(write, commit_id="never stored")),
        "rejected but applied": lambda history: setattr(
            first(history.writes, ACKNOWLEDGED), "outcome", REJECTED
        ),
        "guard ignored": lambda history: setattr(
            first(history.writes, ACKNOWLEDGED), "expected_version", 999
        ),
        "rewritten": lambda history: history.reads.append(replace(read, chain="another")),
        "invented": lambda history: history.writes.remove(write),
        "half a version": lambda history: history.reads.append(replace(read, records=read.records - 1)),
        "went backwards": lambda history: history.reads.append(earlier),
        "rejected but stored": lambda history: setattr(
            first(history.traces, ACKNOWLEDGED), "outcome", REJECTED
        ),
    }


def damage(history):
    """Statements that break a promise in the tables, by the violation that must be found."""
    writes = [each for each in history.writes if each.outcome == ACKNOWLEDGED]
    busiest = mode(each.dataset for each in writes)
    one, other = [each.commit_id for each in writes if each.dataset == busiest][:2]
    failed = next(each.trace_id for each in history.traces if each.failed and each.outcome == ACKNOWLEDGED)
    return {
        "wrong rollup": "ALTER TABLE rollups UPDATE cells = arrayConcat(cells, cells) WHERE 1",
        "lost trace": f"ALTER TABLE traces DELETE WHERE trace_id = '{failed}'",
        "wrong capture": "ALTER TABLE revisions DELETE WHERE inputs LIKE '%question%'",
        "wrong run": "ALTER TABLE run_lines DELETE WHERE number = 3",
        "wrong records": f"""ALTER TABLE revisions DELETE WHERE inputs = '{{"commit":"{one}","row":1}}'""",
        "duplicated": f"ALTER TABLE commits UPDATE commit_id = '{one}' WHERE commit_id = '{other}'",
    }


def test_the_checker_passes_a_sound_history_and_finds_each_broken_promise(tmp_path, clickhouse, started):
    server = started(Server(tmp_path, clickhouse=clickhouse))
    workload = Workload([server], seed=1, pace=0.1)
    with workload.running():
        eventually(lambda: min(workload.progress()) > 15, PATIENCE)
    workload.settle(PATIENCE)
    history, outcome = workload.history, workload.outcome()
    assert violations(history, outcome) == []
    for kind, lie in lies(history).items():
        lie(told := deepcopy(history))
        assert kinds(told, outcome) == {kind}
    tables = TableSets(ClickHouse(as_admin(server.clickhouse))).current
    for statement in damage(history).values():
        tables.command(f"{statement} SETTINGS mutations_sync = 1")
    assert kinds(history, workload.outcome()) >= {*damage(history), "does not verify"}
