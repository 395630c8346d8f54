"""An installation that a release made must go on giving the answers that the release gave.

These tests use only the `evalog` command and HTTP, so that they hold however the code is arranged.
"""

import hashlib
import json
from contextlib import closing
from pathlib import Path

import pytest
from kafka import KafkaAdminClient, KafkaProducer
from nacl.encoding import Base64Encoder
from nacl.public import PrivateKey, SealedBox

from tests.released.answers import ERASED, differences, read_answers, wrong_answers
from tests.released.client import Client, chat, id_for, outside_service
from tests.released.installation import FORMAT_1, ROOT, decode, stored_events, unpack
from tests.support.processes import Server, eventually

RELEASED_FILES = json.loads((FORMAT_1 / "released-files.json").read_bytes())
GENERATION_STARTED = (FORMAT_1 / "generation-started.bin").read_bytes()


def assert_same_answers(server):
    server.wait_for_processors()
    faults = wrong_answers(server, FORMAT_1)
    assert not faults, "\n".join(faults)
    assert_sealed_costs_claim_no_count_of_unpriced_calls(server)
    assert "Traceback" not in server.output.read_text(), server.output.read_text()


def assert_sealed_costs_claim_no_count_of_unpriced_calls(server):
    owner = Client(server, token=read_answers(FORMAT_1)["tokens"]["owner"])
    days = "since=2025-03-03T00:00:00Z&until=2025-03-07T00:00:00Z"
    points = owner.get(f"metrics?metric=cost&every=1d&{days}")
    assert [point["unpriced_calls"] for point in points] == [None, None, 0]
    panels = owner.get(f"dashboard?experiment=support-bot&{days}")["panels"]
    traffic, cost = [panel for panel in panels if panel["panel_id"] in ("traffic", "cost")]
    # The release had sealed every day but the last, which has one trace.
    assert (cost["unpriced_calls"], cost["unchecked_traces"]) == (None, traffic["value"] - 1)


def assert_takes_new_work(server):
    owner = Client(server, token=read_answers(FORMAT_1)["tokens"]["owner"])
    assert_history_goes_on(owner)
    assert_secrets_decrypt(owner)
    assert_rules_act_on_a_new_trace(owner)
    assert_saved_flows_run(owner)
    assert_runs_have_no_seal_and_cannot_change(owner)


def assert_history_goes_on(owner):
    before = owner.get("datasets/find?name=main.support.golden")
    path = f"datasets/{before['dataset_id']}"
    # The first edit finds its record by a stored hash of the inputs.
    edits = [{"inputs": {"question": "refund"}, "tags": {"new": True}}, {"inputs": {"question": "vouchers"}}]
    version = owner.post(f"{path}/commits", edits=edits)["version"]
    assert (version["number"], version["updated"], version["added"]) == (before["version"] + 1, 1, 1)
    assert owner.post(f"{path}/verify", expect=before["chain"])["expected_version"] == before["version"]
    # The stored JSON Schema asks for a question.
    owner.send("POST", f"{path}/commits", {"edits": [{"inputs": {"topic": "vouchers"}}]}, status=400)


def assert_runs_have_no_seal_and_cannot_change(owner):
    run = owner.get("runs?filter=status='completed'")["runs"][-1]
    path = f"runs/{run['run_id']}"
    verified = owner.post(f"{path}/verify")
    assert verified["seal"] is None and "stored by evalog 0.1.0" in verified["no_seal_because"]
    assert owner.get(f"{path}/log")[0]["actor"] == run["created_by"]
    owner.send("POST", f"{path}/updates", {"report": {"metrics": {"forged": 1}}}, status=409)


def assert_secrets_decrypt(owner):
    key = PrivateKey.generate()
    public_key = key.public_key.encode(Base64Encoder).decode()
    sealed = owner.post("connections/sealed", name="search", public_key=public_key)["sealed"]
    assert json.loads(SealedBox(key).decrypt(sealed.encode(), Base64Encoder)) == {"phrase": "sesame"}


def assert_rules_act_on_a_new_trace(owner):
    """The scoring rule runs its pinned copy of a gallery flow, which names evalog's tools as they were then."""
    assert "retired-model" not in owner.get("prices")
    with outside_service() as model:
        owner.send("PATCH", "connections", {"name": "judge", "configs": {"base_url": f"{model.url}/v1"}})
        rule = owner.get("scoring-rules/find?name=grounded")
        owner.send("PATCH", f"scoring-rules/{rule['rule_id']}", {"paused": False})
        owner.export("support-bot", *chat("new", "Is it new?", "Yes.", 1_750_000_000, status={"code": 2}))
        [score] = eventually(lambda: owner.get(f"traces/{id_for('new')}")["assessments"])
    assert (score["name"], score["value"]) == ("groundedness", 4)
    assert [call["key"] for call in model.calls] == ["Bearer judge-key"]
    failures = owner.get("datasets/find?name=main.support.failures")["dataset_id"]
    [record] = eventually(lambda: owner.get(f"datasets/{failures}/records?search=Is+it+new")["records"])
    assert record["source"] == {"trace": {"trace_id": id_for("new")}}


def assert_saved_flows_run(owner):
    """The saved flow is a copy of a gallery flow too, and it evaluates a stored run."""
    ci = Client(owner.server, token=read_answers(FORMAT_1)["tokens"]["ci"])
    [flow] = [each for each in ci.get("flows") if each["name"] == "overlap"]
    mapping = {"answer": "${run.outputs.answer}", "ground_truth": "${data.question}"}
    evaluation = {"flow_id": flow["flow_id"], "column_mapping": mapping}
    path = f"runs/{ci.post('batches', run=id_for('resumed'), evaluations=[evaluation])['run_id']}"
    eventually(lambda: ci.get(path)["status"] != "running")
    assert ci.get(path)["metrics"] == {"f1_score": 1}


def test_it_opens_on_the_released_tables_and_takes_new_work(tmp_path, started):
    server = Server(tmp_path)
    unpack(server.data_dir)
    assert_same_answers(started(server))
    assert_takes_new_work(server)


def test_it_opens_from_the_log_alone(tmp_path, started):
    server = Server(tmp_path)
    unpack(server.data_dir, tables=False)
    assert_same_answers(started(server))


def test_it_opens_after_a_rebuild(tmp_path, started):
    server = Server(tmp_path)
    unpack(server.data_dir)
    server.cli("rebuild", *server.locations)
    assert_same_answers(started(server))


def start_released_generation(server):
    """Gives a server's Kafka the event that an erasure left there under the release."""
    topic, settings = f"{server.name}.generations", {"retention.ms": "-1", "flush.messages": "1"}
    with KafkaAdminClient(bootstrap_servers=server.kafka) as admin:
        new = {"num_partitions": 1, "replication_factor": 1, "configs": settings}
        admin.create_topics({topic: new}, wait_for_metadata=True)
    with closing(KafkaProducer(bootstrap_servers=server.kafka)) as producer:
        producer.send(topic, GENERATION_STARTED, key=b"").get(30)


def test_it_opens_on_kafka_before_and_after_a_rebuild(tmp_path, started, kafka, clickhouse):
    server = Server(tmp_path, kafka, clickhouse)
    unpack(server.data_dir)
    start_released_generation(server)
    server.cli("log", "copy", *server.locations)
    (server.data_dir / "log.sqlite").unlink()
    generation = decode("generations", GENERATION_STARTED).fields["generation"]
    with KafkaAdminClient(bootstrap_servers=kafka) as admin:
        catalogs = [
            each for each in admin.list_topics() if each.startswith(server.name) and "catalog" in each
        ]
    assert catalogs == [f"{server.name}.{generation}.catalog"]

    assert_same_answers(started(server))
    server.rebuild()
    assert_same_answers(server)
    assert_takes_new_work(server)


@pytest.fixture(scope="module")
def events(tmp_path_factory):
    return stored_events(unpack(tmp_path_factory.mktemp("released"), tables=False))


def test_the_log_holds_every_released_type_of_event(events):
    released = {Path(name).name.removesuffix(".v1.avsc") for name in RELEASED_FILES if name.endswith(".avsc")}
    stored = {event.type for event in [*events, decode("generations", GENERATION_STARTED)]}
    assert stored == released
    for kind in ("Fragment", "Assembly"):
        assert {each.topic for each in events if each.type == kind} == {each.topic for each in events}


def test_the_log_holds_no_erased_text(events):
    assert [event.type for event in events if ERASED in repr(event.fields)] == []


def test_no_released_schema_or_migration_has_changed():
    hashes = {name: hashlib.sha256((ROOT / name).read_bytes()).hexdigest() for name in RELEASED_FILES}
    assert hashes == RELEASED_FILES


@pytest.mark.parametrize(
    ("given", "matches"),
    [
        ({"count": 1, "tags": {"a": "b"}, "lines": [1, 2], "added later": True}, True),
        ({"tags": {"a": "b"}, "lines": [1, 2]}, False),
        ({"count": True, "tags": {"a": "b"}, "lines": [1, 2]}, False),
        ({"count": 1, "tags": {"a": "b", "removed": "c"}, "lines": [1, 2]}, False),
        ({"count": 1, "tags": {"a": "b"}, "lines": [2, 1]}, False),
        ({"count": 1, "tags": {"a": "b"}, "lines": [1, 2, 3]}, False),
    ],
)
def test_a_reply_may_gain_fields_and_change_in_no_other_way(given, matches):
    recorded = {"count": 1, "tags": {"a": "b"}, "lines": [1, 2]}
    assert (list(differences(recorded, given)) == []) == matches
