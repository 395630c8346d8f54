"""On Kafka, Faust must carry the messages. The runner's own fetching is a fallback that would hide its failure."""

import asyncio
from contextlib import ExitStack, closing

import pytest
from faust.transport.drivers.aiokafka import AIOKafkaConsumerThread
from prometheus_client import REGISTRY

import evalog
from evalog.projections.storage.clickhouse import ClickHouse
from evalog.projections.storage.tables import TableSets
from evalog.schemas.events.traces import RollupsSealed
from evalog.streams.logs.base import DATASET_EDITS, RESULTS, ROLLUPS, TRACES
from evalog.streams.logs.kafka.log import KafkaLog
from evalog.streams.logs.topic import Topic
from evalog.streams.processors.faust_app import FaustHost
from evalog.streams.processors.runner import Runner
from evalog.streams.processors.traces import TraceProcessor
from tests.support.metrics import carried
from tests.support.processes import Server, Worker, eventually, free_port, http, unique
from tests.support.spans import append_span, chat_trace, send


def seal_nothing(server):
    with closing(KafkaLog(server.kafka, server.name)) as log:
        Topic(log, ROLLUPS).append("", RollupsSealed(source=unique("source"), day=0, minutes=[]))


def is_ready(port):
    return http.request("GET", f"http://127.0.0.1:{port}/healthz").status == 200


# Each writes under a new key, so that repeating it reaches every partition.
WRITES = {
    DATASET_EDITS: lambda _: evalog.create_dataset(unique("ds")).merge_records([{"inputs": {"q": 1}}]),
    TRACES: lambda server: send(server, "app", chat_trace("q")),
    RESULTS: lambda _: evalog.evaluate(
        [{"inputs": {}, "outputs": 7}], [evalog.scorer(lambda outputs: outputs)]
    ),
    ROLLUPS: seal_nothing,
}


@pytest.fixture(scope="module", params=[0, 2], ids=["a server alone", "with workers"])
def processes(request, tmp_path_factory, kafka, clickhouse):
    """The server, and the URLs of all the processes."""
    directory = tmp_path_factory.mktemp("delivery")
    server, ports = Server(directory, kafka, clickhouse), [free_port() for _ in range(request.param)]
    with ExitStack() as stack:
        stack.callback(server.kill)
        server.start()
        # One joins at a time, so the last must be given partitions that the others hold already.
        for port in ports:
            worker = Worker(directory / f"worker-{port}.log", server)
            stack.callback(worker.launch("--port", str(port)).kill)
            eventually(lambda worker=worker, port=port: worker.has_started() and is_ready(port), 120)
        yield server, [server.url, *(f"http://127.0.0.1:{port}" for port in ports)]


@pytest.mark.parametrize("topic", WRITES)
def test_faust_delivers_each_topic(processes, topic, monkeypatch):
    server, urls = processes
    monkeypatch.setenv("EVALOG_URL", server.url)
    before = [carried(url, topic) for url in urls]
    # Every process has a share of a topic with four partitions. The topic of rollups has only one.
    expected_processes = 1 if topic == ROLLUPS else len(urls)

    def write_until_all_have_had_some():
        WRITES[topic](server)
        server.wait_for_processors()
        now = [carried(url, topic) for url in urls]
        delivered = [new.delivered - old.delivered for new, old in zip(now, before, strict=True)]
        fetched = sum(new.fetched - old.fetched for new, old in zip(now, before, strict=True))
        # The fallback rightly steps in if a busy machine or a rebalance holds Faust up for seconds.
        assert fetched <= 4, f"Faust delivered {delivered}, and {fetched} were fetched"
        return sum(delivered) >= 12 and sum(map(bool, delivered)) >= expected_processes

    eventually(write_until_all_have_had_some, 90)


def test_the_fallback_fetches_and_counts_what_faust_does_not_deliver(kafka, clickhouse, name, monkeypatch):
    async def nothing(*_arguments, **_options):
        await asyncio.sleep(0.2)
        return {}

    def count(way):
        return REGISTRY.get_sample_value(f"evalog_{way}_messages_total", {"topic": TRACES})

    # The consumer joins its group and holds the partitions, as it does when overlapping rebalances stall it.
    monkeypatch.setattr(AIOKafkaConsumerThread, "getmany", nothing)
    with closing(KafkaLog(kafka, name)) as log, closing(ClickHouse(f"{clickhouse}/{name}")) as connection:
        tables = TableSets(connection).current
        host = FaustHost([Runner(TraceProcessor, log, lambda: tables)], log, lambda: tables)
        delivered, fetched = count("delivered"), count("fetched")
        host.start()
        try:
            eventually(lambda: host.owned(TRACES), 120)
            append_span(log, chat_trace("q")[0])
            eventually(lambda: count("fetched") == fetched + 1, 60)
        finally:
            host.stop()
        assert (count("delivered"), tables.query("SELECT count() FROM traces FINAL")) == (delivered, [(1,)])
