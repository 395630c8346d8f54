"""`verify` catches a changed row or event, and names where."""

import sqlite3
from contextlib import closing

import clickhouse_connect
import pytest

import evalog
from evalog.schemas.encoding import codec
from evalog.schemas.encoding.changes import to_change
from evalog.schemas.records import RecordInput
from tests.support.processes import Server, as_admin
from tests.support.spans import chat_trace, send


def three_versions(name):
    ds = evalog.create_dataset(name)
    for record_id in "abc":
        ds.merge_records([{"dataset_record_id": record_id, "inputs": {"q": record_id}, "outputs": "true"}])
    assert ds.verify().version == 3
    return ds


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        (
            "ALTER TABLE revisions UPDATE outputs = '\"false\"' WHERE {b}",
            "version 2, record b: revisions has an altered row",
        ),
        (
            "ALTER TABLE revisions UPDATE updated_by = 'other' WHERE {b}",
            "version 2, record b: revisions has an altered row",
        ),
        ("ALTER TABLE revisions DELETE WHERE {b}", "version 2, record b: revisions lacks a row"),
        (
            "INSERT INTO revisions SELECT * REPLACE (seq + 100 AS seq) FROM revisions WHERE {b}",
            "version 2, record b: revisions has a row that the log does not explain",
        ),
        (
            "ALTER TABLE commits UPDATE actor = 'other' WHERE {second}",
            "version 2: commits has an altered row",
        ),
        ("ALTER TABLE commits DELETE WHERE {second}", "version 2: commits lacks a row"),
    ],
    ids=["altered", "lineage", "removed", "duplicated", "actor", "version removed"],
)
@pytest.mark.kafka
def test_a_changed_row_is_caught(shared_servers, monkeypatch, name, statement, cause):
    server = shared_servers("kafka")
    monkeypatch.setenv("EVALOG_URL", server.url)
    ds = three_versions(name)
    second = f"dataset_id = '{ds.dataset_id}' AND version = 2"
    with clickhouse_connect.get_client(
        dsn=f"{as_admin(server.clickhouse)}_0", form_encode_query_params=True
    ) as client:
        wait = "" if statement.startswith("INSERT") else " SETTINGS mutations_sync = 1"
        client.command(statement.format(b=f"{second} AND record_id = 'b'", second=second) + wait)
    with pytest.raises(evalog.IntegrityError, match=cause) as failure:
        ds.verify()
    assert failure.value.details["version"] == 2
    assert cause in server.cli("dataset", "verify", name, status=1).stderr


@pytest.fixture
def embedded(tmp_path, monkeypatch):
    server = Server(tmp_path)
    monkeypatch.setenv("EVALOG_URL", server.url)
    yield server.start()
    server.kill()


def rewrite_second_event(server, rewrite):
    with closing(sqlite3.connect(server.data_dir / "log.sqlite")) as log, log:
        where = "WHERE topic = 'dataset-edits' AND offset = 1"
        [[value]] = log.execute(f"SELECT value FROM messages {where}")
        log.execute(f"UPDATE messages SET value = ? {where}", [rewrite(value)])


def test_an_altered_copy_of_a_source_trace_is_caught(embedded):
    ds = evalog.create_dataset("audited")
    for question in ("first", "second"):
        ds.add_traces(send(embedded, "app", chat_trace(question)))
    rewrite_second_event(embedded, lambda value: value.replace(b"ChatCompletion", b"ForgedSpanName"))
    with pytest.raises(evalog.IntegrityError, match=r"altered at version 2, .* its source trace"):
        ds.verify()


@pytest.mark.slow
def test_an_altered_event_is_caught_even_after_a_rebuild(embedded):
    ds = three_versions("audited")
    kept = ds.chain
    rewrite_second_event(embedded, lambda value: value.replace(b'"true"', b'"fake"'))
    embedded.rebuild()
    with pytest.raises(
        evalog.IntegrityError, match="event was altered at version 2, record b: the text of its outputs"
    ):
        ds.verify()

    def with_matching_hashes(value):
        event = codec.decode(value)
        event.changes = [to_change(RecordInput({"q": "b"}, outputs="fake", dataset_record_id="b"), "upsert")]
        return codec.encode(event)

    rewrite_second_event(embedded, with_matching_hashes)
    with pytest.raises(evalog.IntegrityError, match="differ from the log at version 2, record b"):
        ds.verify()
    # With log and tables both rewritten, only a chain kept elsewhere can tell.
    embedded.rebuild()
    assert ds.verify().version == 3
    with pytest.raises(evalog.IntegrityError, match="the history was rewritten"):
        ds.verify(expect=kept)

    rewrite_second_event(embedded, lambda value: value[:-3])
    with pytest.raises(evalog.IntegrityError, match="the log is damaged after version 1"):
        ds.verify()
    embedded.stop()
    assert "has stopped at offset 1" in embedded.cli("rebuild", *embedded.locations, status=1).stderr
    embedded.start()
    assert len(ds.records()) == 3
