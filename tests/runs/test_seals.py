"""A run that has ended cannot change, and `verify` catches whoever changes it underneath."""

import sqlite3
from contextlib import closing

import clickhouse_connect
import msgspec
import pytest

import evalog
from evalog.projections.runs.fold import RunFold
from evalog.projections.runs.lines import LineQuery, read_lines
from evalog.projections.runs.states import state_before
from evalog.projections.storage.clickhouse import ClickHouse
from evalog.projections.storage.tables import TableSets
from evalog.schemas.api.runs import RunInfo, VersionState
from evalog.schemas.encoding import codec
from evalog.schemas.events import runs as events
from evalog.schemas.events.base import Actor
from evalog.schemas.seals import line_content_hash, line_hash, seal_of
from evalog.sdk.client import current_client
from tests.runs.test_run_api import line, post
from tests.support.processes import as_admin


def ok(outputs):
    return outputs == "right"


def failing_run(ds, name):
    ds.merge_records([{"inputs": {"q": question}, "outputs": "wrong"} for question in "abc"])
    return evalog.evaluate(data=ds, scorers=[ok], name=name, tags={"stage": "draft"})


@pytest.mark.slow
def test_an_ended_run_takes_only_tags_and_they_are_logged(server, ds, name, monkeypatch):
    run = failing_run(ds, name)
    assert len(run.seal) == 64 and run.info.dataset_state == VersionState(ds.chain, 3)
    for body in [
        {"report": {"metrics": {"ok/mean": 1.0}}},
        {"report": {"metrics": {"new": 1}, "tags": {"smuggled": "in"}}},
        {"report": {"directions": {"ok": "lower"}}},
        {"report": {"dataset": {"dataset_id": ds.dataset_id, "version": 0}}},
        {"lines": [line(0, 1)]},
        {"lines": [line(7, 1)]},
    ]:
        refusal = post(server, f"/{run.id}/updates", body, 409)
        assert "only its tags can change" in str(refusal)

    monkeypatch.setenv("EVALOG_USER", "colleague")
    later = evalog.get_run(run.id)
    later.set_tags({"stage": None, "approved": "yes"})
    later.set_tags({"approved": "yes"})
    assert (later.seal, later.metrics, later.tags) == (run.seal, {"ok/mean": 0}, {"approved": "yes"})
    assert not later.gate(min={"ok/mean": 0.5})
    log = [
        (each.action, each.actor, [msgspec.structs.astuple(tag) for tag in each.tags]) for each in run.log()
    ]
    assert log == [
        ("start", "tester", [("stage", None, "draft")]),
        ("end", "tester", []),
        ("tags", "colleague", [("stage", "draft", None), ("approved", None, "yes")]),
    ]
    verified = run.verify(expect=run.seal)
    assert (verified.seal, verified.lines, verified.erased_lines) == (run.seal, 3, 0)
    with pytest.raises(evalog.IntegrityError, match="the run was rewritten"):
        run.verify(expect="0" * 64)


@pytest.mark.slow
def test_the_last_update_can_be_repeated_and_a_running_run_says_why_it_has_no_seal(server, name):
    started = post(server, "", {"name": name, "experiment": name})
    assert (started["seal"], started["no_seal_because"]) == (None, "it is still running")
    with pytest.raises(evalog.IntegrityError, match="no seal to compare"):
        evalog.get_run(name).verify(expect="0" * 64)
    last = {"lines": [line(0, 1)], "report": {"metrics": {"m": 1}}, "end": {"status": "completed"}}
    first, again = (post(server, f"/{started['run_id']}/updates", last) for _ in range(2))
    assert first["seal"] == again["seal"] is not None and again["no_seal_because"] is None
    evaluation = post(
        server, "", {"name": "judge", "base_run_id": started["run_id"], "base_run_seal": "forged"}
    )
    assert evaluation["base_run_seal"] == first["seal"]


def test_results_from_someone_else_are_named(server, name):
    run_id = current_client().post("/runs", RunInfo, {"name": name}).run_id
    assert post(server, f"/{run_id}/updates", {"report": {"tags": {"a": "b"}}})["warnings"] == []
    [warning] = post(server, f"/{run_id}/updates", {"lines": [line(0, 1)]})["warnings"]
    assert warning.endswith("wrote results to this run, which tester started")


def test_the_seal_covers_every_fact_but_the_tags_and_its_recipe_is_frozen():
    facts = {
        "name": "n",
        "run_id": "0" * 32,
        "created_by": "a",
        "created_by_verified": False,
        "origin": "sdk",
        **dict.fromkeys(("start_time", "update_time", "end_time"), "2027-01-01T00:00:00Z"),
    }
    info = msgspec.convert(facts | {"status": "completed", "metrics": {"m": 0.5, "nan": None}}, RunInfo)
    content = events.LineContent(inputs='{"q":"é"}', outputs='"a"', error="", details="{}")
    encoded = events.EncodedLine(
        0, "completed", "r", "", "c", 1.5, {"s": 1.0}, content, line_content_hash(content)
    )
    seal = seal_of(info.to_sealed(), [line_hash(encoded)])
    assert seal == "8e6218dbfa637dcfcf47f208e34fc79998d332f6ea1274cb5a02866f501e1e57"

    class Marked(msgspec.Struct):
        """Stands for a value of any type."""

        def to_stored(self):
            return "changed"

    others = {
        "start_time": info.start_time.replace(year=2028),
        "end_time": info.start_time.replace(year=2028),
        "counts": type(info.counts)(completed=1),
        "scorer_counts": {"s": info.counts},
        "usage": {"app": Marked()},
    }
    unsealed = set()
    for field in RunInfo.__struct_fields__:
        changed = msgspec.structs.replace(info, **{field: others.get(field, Marked())})
        if seal_of(changed.to_sealed(), []) == seal_of(info.to_sealed(), []):
            unsealed.add(field)
    assert unsealed == {"tags", "error", "update_time", "seal", "no_seal_because", "sealable"}


@pytest.mark.slow
def test_the_fold_refuses_what_comes_after_the_end_whatever_the_batches(clickhouse, name):
    run_id, actor = "0" * 32, Actor("a")

    def lines(*numbers, score):
        scored = [events.EncodedLine(at, "completed", "", "", "", 0.0, {"s": score}, None) for at in numbers]
        return events.LinesRecorded(scored, run_id=run_id, time=1)

    log = [
        events.RunStarted(actor, "sdk", '{"name": "n", "experiment": "e"}', True, run_id=run_id, time=0),
        lines(2, 0, score=1.0),
        lines(0, score=0.0),
        events.RunEnded(actor, "cancelled", None, run_id=run_id, time=2),
        lines(0, 5, score=9.0),
        events.RunReported(actor, '{"metrics": {"m": 1}, "tags": {"a": "b"}}', run_id=run_id, time=3),
    ]
    seals = set()
    for restarts in (False, True):
        tables = TableSets(ClickHouse(f"{clickhouse}/{name}_{restarts}")).current
        fold = RunFold(tables)
        for offset, event in enumerate(log):
            fold.apply(0, offset, event)
            if restarts or event is log[-1]:
                fold.flush()
                fold = RunFold(tables)
        state = state_before(tables, run_id, len(log))
        assert (state.info.counts.total, state.info.metrics, state.info.tags) == (2, {}, {"a": "b"})
        assert [each.scores["s"] for each in read_lines(tables, LineQuery(state), 0, 9)[0]] == [0, 1]
        seals.add(state.info.seal)
    assert len(seals) == 1 and None not in seals


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        (
            "run_lines UPDATE scores = '{\"ok\":1}' WHERE number = 1",
            "at line 1: run_lines has an altered row",
        ),
        ("run_lines DELETE WHERE number = 2", "at line 2: run_lines lacks a row"),
        (
            "runs UPDATE state = replace(state, 'mean\":0', 'mean\":1') WHERE 1",
            "own facts: runs has an altered",
        ),
    ],
    ids=["score", "line removed", "metric"],
)
@pytest.mark.parametrize("server", ["kafka"], indirect=True)
def test_a_changed_row_is_caught(server, ds, name, statement, cause):
    run = failing_run(ds, name)
    with clickhouse_connect.get_client(dsn=f"{as_admin(server.clickhouse)}_0") as client:
        client.command(f"ALTER TABLE {statement} AND run_id = '{run.id}' SETTINGS mutations_sync = 1")
    assert cause in server.cli("run", "verify", name, status=1).stderr


def rewrite_lines(server, rewrite):
    server.stop()
    with closing(sqlite3.connect(server.data_dir / "log.sqlite")) as log, log:
        where = "WHERE topic = 'results'"
        for offset, value in log.execute(f"SELECT offset, value FROM messages {where}").fetchall():
            if isinstance(event := codec.decode(value), events.LinesRecorded):
                for each in event.lines:
                    rewrite(each)
                log.execute(
                    f"UPDATE messages SET value = ? {where} AND offset = ?", [codec.encode(event), offset]
                )
    server.cli("rebuild", *server.locations)
    server.start()


@pytest.mark.parametrize("own_server", ["embedded"], indirect=True)
def test_an_erasure_keeps_the_seal_and_a_rewritten_log_does_not(own_server):
    run = failing_run(ds := evalog.create_dataset("audited"), "audited")
    evalog.erase("audited", ds.records()[0].dataset_record_id)
    assert run.lines()[0].inputs == {} and run.verify(expect=run.seal).erased_lines == 1

    def forge_text(encoded):
        if encoded.content:
            encoded.content.outputs = '"right"'

    rewrite_lines(own_server, forge_text)
    with pytest.raises(evalog.IntegrityError, match=r"event was altered at line [12]"):
        run.verify()

    def forge_hashes(encoded):
        if encoded.content:
            encoded.content_hash = line_content_hash(encoded.content)

    rewrite_lines(own_server, forge_hashes)
    assert run.verify().seal != run.seal
    assert (
        "the run was rewritten"
        in own_server.cli("run", "verify", run.id, "--expect", run.seal, status=1).stderr
    )
