"""Kafka topics that could lose events, or have."""

from contextlib import closing

import pytest
from kafka import KafkaAdminClient, TopicPartition
from kafka.admin import ConfigResource

import evalog
from evalog.projections.storage.clickhouse import ClickHouse
from evalog.projections.storage.tables import TableSets
from evalog.schemas.errors import IntegrityError, UnavailableError
from evalog.schemas.events.base import Actor
from evalog.server.experiments.catalog import ensure_experiments
from evalog.streams.logs.base import CATALOG, RESULTS, Outgoing
from evalog.streams.logs.kafka.log import KafkaLog
from evalog.streams.logs.kafka.producer import Producer
from evalog.streams.logs.kafka.topics import missing_settings, new_topic
from evalog.streams.processors.resuming import proven_positions
from tests.support.in_process import catalog_of
from tests.support.processes import Server, eventually


@pytest.fixture
def admin(kafka):
    with KafkaAdminClient(bootstrap_servers=kafka) as client:
        yield client


@pytest.fixture
def log(kafka, name):
    with closing(KafkaLog(kafka, name)) as opened:
        yield opened


@pytest.fixture
def tables(clickhouse, name):
    return TableSets(ClickHouse(f"{clickhouse}/{name}")).current


def refusal(action):
    """Brokers take a moment to learn of a change."""

    def attempt():
        try:
            action()
        except IntegrityError as error:
            return str(error)
        except UnavailableError:
            pass
        return None

    return eventually(attempt)


@pytest.mark.parametrize(
    ("brokers", "replicas", "change", "missing"),
    [
        (1, 1, {}, []),
        (2, 2, {}, []),
        (5, 3, {}, []),
        (3, 3, {"min.insync.replicas": "1"}, ["min.insync.replicas=2 (or flush.messages=1)"]),
        (3, 1, {"flush.messages": "1"}, ["a replication factor of 3"]),
        (1, 1, {"min.insync.replicas": "2", "flush.messages": "9"}, ["flush.messages=1"]),
    ],
)
def test_a_write_needs_a_second_copy_or_an_fsync(brokers, replicas, change, missing):
    created = new_topic(4, brokers)
    configs = {"min.insync.replicas": "1", "flush.messages": "9"} | created["configs"] | change
    assert (created["replication_factor"], missing_settings(configs, replicas, brokers)) == (
        min(brokers, 3),
        missing,
    )


def test_unsafe_settings_are_refused_at_the_start_and_noticed_while_running(tmp_path, kafka, admin, started):
    server = started(Server(tmp_path, kafka))
    topic = f"{server.name}.dataset-edits"
    unsafe = {
        "cleanup.policy": "compact",
        "retention.ms": "86400000",
        "retention.bytes": "1000000000",
        "unclean.leader.election.enable": "true",
        "flush.messages": "1000",
        "max.message.bytes": "500000",
    }
    admin.alter_configs([ConfigResource("TOPIC", topic, unsafe)])
    cause = (
        f"the Kafka topic {topic} could lose events; set cleanup.policy=delete, retention.ms=-1, retention.bytes=-1, "
        "unclean.leader.election.enable=false, flush.messages=1, max.message.bytes=1048588"
    )
    eventually(lambda: cause in server.request("GET", "/healthz").data.decode(), 60)
    server.stop()
    assert (
        server.cli("serve", "--port", server.port, *server.locations, status=1).stderr == f"Error: {cause}\n"
    )


def test_added_partitions_are_refused(tmp_path, kafka, admin, started):
    server = started(Server(tmp_path, kafka))
    evalog.create_dataset("ordered").merge_records([{"inputs": {"q": 1}}])
    server.stop()
    with closing(KafkaLog(kafka, server.name)) as log:
        admin.create_partitions({log.name("dataset-edits"): 8})
        assert "repartitioned while evalog ran" in refusal(lambda: log.identity("dataset-edits"))
        said = server.cli("serve", "--port", server.port, *server.locations, status=1).stderr
        assert "dataset-edits was recreated or repartitioned" in said
        admin.create_partitions({log.name(CATALOG): 2})
        assert "must have one partition, not 2" in refusal(log.check_settings)


def test_a_topic_cut_at_its_start_is_refused_even_if_the_tables_have_it_all(log, tables, admin):
    log.append(RESULTS, [Outgoing(0, "", b"first"), Outgoing(0, "", b"second")])
    tables.checkpoints.advance(RESULTS, {0: 2}, log.identity(RESULTS))
    assert proven_positions(log, RESULTS, tables)[1] == [2, 0, 0, 0]
    admin.delete_records({TopicPartition(log.name(RESULTS), 0): 1})
    assert "results[0] has lost its events before offset 1" in refusal(
        lambda: proven_positions(log, RESULTS, tables)
    )
    assert log.read(RESULTS, 0, 0, 1) == []


def test_a_recreated_catalog_does_not_pass_for_an_empty_one(kafka, name, log, tables, admin):
    catalog = catalog_of(log)
    ensure_experiments(catalog, ["kept"], Actor("tester"))
    catalog.check_against(tables)
    admin.delete_topics([log.name(CATALOG)])
    eventually(lambda: log.name(CATALOG) not in admin.list_topics())
    with closing(KafkaLog(kafka, name)) as reopened:
        assert "catalog was recreated" in refusal(lambda: catalog_of(reopened).check_against(tables))
    with pytest.raises(UnavailableError, match="the catalog ends at 0, but this process has read to 1"):
        catalog.current()


def test_a_deposed_leaders_old_answers_are_not_taken_for_lost_events(log, tables, monkeypatch):
    log.append(RESULTS, [Outgoing(0, "", b"first")])
    tables.checkpoints.advance(RESULTS, {0: 1}, log.identity(RESULTS))
    with pytest.raises(UnavailableError):
        log.read(RESULTS, 0, 5, 1)
    old_answers, ends = [[0, 0, 0, 0]] * 2, log.ends
    monkeypatch.setattr(log, "ends", lambda topic: old_answers.pop() if old_answers else ends(topic))
    assert proven_positions(log, RESULTS, tables)[1] == [1, 0, 0, 0]
    with log.administering() as admin:
        monkeypatch.setattr(admin, "list_partition_offsets", lambda _: {})
    with pytest.raises(UnavailableError, match="has not answered for every partition"):
        log.ends(RESULTS)


def test_a_write_whose_producer_is_replaced_under_it_can_be_retried(monkeypatch):
    class Replaced:
        def send(self, *_, **__):
            producer._producer = Replaced()
            raise RuntimeError("NetworkSelector closed!")

    monkeypatch.setattr(Producer, "_new", lambda _: Replaced())
    producer = Producer({"request_timeout_ms": 1})
    with pytest.raises(UnavailableError, match="replaced"):
        producer.send("topic", [Outgoing(0, "", b"")])
