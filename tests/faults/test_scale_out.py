"""Several servers and workers on one Kafka and one ClickHouse."""

import itertools
from contextlib import closing

import pytest

import evalog
from evalog.streams.logs.kafka.log import KafkaLog
from tests.faults.cluster import paused
from tests.monitoring.monitoring_kit import webhook_receiver
from tests.support.processes import Server, Worker, eventually
from tests.support.spans import append_span, chat_trace, send


@pytest.fixture
def one(tmp_path, kafka, clickhouse, started):
    return started(Server(tmp_path, kafka, clickhouse))


@pytest.fixture
def worker(tmp_path, one):
    worker = Worker(tmp_path / "worker.log", one).launch()
    try:
        eventually(worker.has_started, 60)
        yield worker
    finally:
        worker.kill()


def test_a_write_through_one_server_is_readable_through_another(
    tmp_path, one, worker, clickhouse, started, monkeypatch
):
    two = started(Server(tmp_path / "two", one.kafka, clickhouse, one.name))
    turns = itertools.cycle([(one, two), (two, one)])

    def through(server):
        monkeypatch.setenv("EVALOG_URL", server.url)

    names = [evalog.create_dataset(f"shared-{number}").name for number in range(8)]

    def write_and_read(number):
        for name, (writer, reader) in zip(names, turns, strict=False):
            through(writer)
            version = evalog.get_dataset(name).merge_records([{"inputs": {"round": number}}])
            through(reader)
            assert (version.number, evalog.get_dataset(name).chain) == (number, version.chain)

    write_and_read(1)
    for name, (writer, reader) in zip("ab", turns, strict=False):
        through(writer)
        [trace_id] = send(writer, name, chat_trace(name))
        evalog.log_feedback(trace_id, "stars", 5)
        run = evalog.evaluate([{"inputs": {}, "outputs": 7}], [evalog.scorer(lambda outputs: outputs)])
        evalog.create_dataset(name, tags={"by": name})
        evalog.create_capture_rule(name, name, "error = true")
        evalog.set_price(name, 1, 2)
        through(reader)
        assert evalog.get_trace(trace_id).values("feedback") == {"stars": 5}
        assert (evalog.get_run(run.id).status, evalog.get_run(run.id).lines()) == ("completed", run.lines())
        assert (evalog.get_dataset(name).tags, evalog.get_prices()[name].output) == ({"by": name}, 2)
        assert evalog.get_capture_rule(name).settings.filter == "error = true"
        with pytest.raises(evalog.AlreadyExistsError):
            evalog.create_dataset(name)
    # A paused worker loses its partitions, then wakes up believing that it still has them.
    with paused(worker):
        write_and_read(2)
    write_and_read(3)
    one.cli("rebuild", *one.locations)
    write_and_read(4)
    assert [evalog.get_dataset(name).verify().records for name in names] == [4] * 8


def test_a_worker_fires_an_alert_while_no_server_runs(one, worker, monkeypatch):
    monkeypatch.setenv("EVALOG_DATA_DIR", str(one.data_dir))
    with webhook_receiver() as receiver:
        evalog.create_experiment("app")
        evalog.create_alert("traffic", "traces", ">", 0.5, experiment="app", webhook=receiver.url)
        one.stop()
        with closing(KafkaLog(one.kafka, one.name)) as log:
            append_span(log, chat_trace("q")[0])
        eventually(lambda: receiver.calls, 60)
        assert {(call["state"], call["value"]) for call in receiver.calls} == {("firing", 1)}
