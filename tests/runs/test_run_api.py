import random

import pytest

import evalog
from evalog.evaluation.scorers.base import Row
from evalog.evaluation.scorers.scorer_run import ScorerRun
from evalog.projections.runs.fold import RunFold
from evalog.projections.runs.lines import LineQuery, read_lines
from evalog.projections.runs.states import RunQuery, find_runs, state_before
from evalog.projections.storage.clickhouse import ClickHouse
from evalog.projections.storage.tables import TableSets
from evalog.schemas.api.runs import RunReport
from evalog.schemas.events import runs as events
from evalog.schemas.events.base import Actor
from evalog.sdk.client import current_client
from evalog.sdk.runs.recorder import RunRecorder, new_run


def post(server, path, body, status=200):
    response = server.request("POST", f"/api/v1/runs{path}", json=body)
    assert response.status == status, response.data
    return response.json()


def line(number, score=None, status="completed"):
    return {"number": number, "status": status, "scores": {} if score is None else {"s": score}}


@pytest.mark.slow
def test_parts_arrive_separately_repeat_and_replace(server, ds, name):
    ds.merge_records([{"inputs": {"n": 1}}])
    new = {"run_id": random.randbytes(16).hex(), "name": name, "experiment": name}
    assert post(server, "", new)["start_time"] == post(server, "", new)["start_time"]
    post(server, "", new | {"name": "other"}, 409)
    updates = f"/{new['run_id']}/updates"
    for body in [
        *[{"lines": [line(0, 1), line(1, 2), line(2, 4)]}] * 2,
        {"report": {"metrics": {"m": 1}, "tags": {"a": "b"}}},
        {"report": {"dataset": {"dataset_id": ds.dataset_id, "version": 1, "verified": False}}},
        {"lines": [line(2, status="failed"), line(1, 8)]},
    ]:
        post(server, updates, body)
    run = evalog.get_run(name)
    assert (run.status, run.metrics, run.tags) == ("running", {"m": 1}, {"a": "b"})
    assert run.coverage == "2 of 3 scored, 1 failed, 0 skipped"
    assert (run.dataset_digest, run.info.dataset.verified) == (ds.digest, False)
    assert [point.value for point in evalog.query_metrics("runs.s", "sum", experiment=name)] == [9]
    post(server, updates, {"lines": [line(0), line(1)]})
    assert evalog.query_metrics("runs.s", experiment=name) == [] and run.statistics() == {}

    for status in ("completed", "failed"):
        assert post(server, updates, {"end": {"status": status}})["status"] == "completed"

    for body in [{"lines": [line(-1)]}, {"lines": [line(0, "high")]}, {"report": {"metrics": {"m": "text"}}}]:
        post(server, updates, body, 400)
    post(server, "/nothing/updates", {}, 404)
    post(server, "", {"name": name, "dataset": {"dataset_id": ds.dataset_id, "version": 9}}, 404)
    post(server, "", {"name": name, "flow": {"name": "f"}, "flow_files": {"files": {"../x": ""}}}, 400)


@pytest.mark.slow
def test_pages_cover_every_line_and_run_once(server, name):
    runs = [post(server, "", {"name": "paged", "experiment": name})["run_id"] for _ in range(3)]
    post(server, f"/{runs[0]}/updates", {"lines": [line(3 * n, n % 2) for n in range(5)]})

    def paged(path, key, field, **query):
        found = []
        while True:
            page = server.request("GET", f"/api/v1/runs{path}", fields=query | {"limit": 2}).json()
            found += [each[field] for each in page[key]]
            if not page["next_page"]:
                return found
            query["page"] = page["next_page"]

    assert paged("", "runs", "run_id", experiment=name) == runs[::-1]
    for query, numbers in [
        ({}, [0, 3, 6, 9, 12]),
        ({"sort": "-s"}, [3, 9, 0, 6, 12]),
        ({"filter": "s = 0"}, [0, 6, 12]),
    ]:
        assert paged(f"/{runs[0]}/lines", "lines", "number", **query) == numbers
    assert server.request("GET", f"/api/v1/runs/{runs[0]}/lines/count?filter=s=1").json() == {"count": 2}


@pytest.mark.slow
def test_a_line_larger_than_a_message(server):
    run = evalog.evaluate([{"inputs": {}}], [lambda outputs: len(outputs)], lambda: "é" * 1_500_000)
    assert run.lines()[0].outputs == "é" * 1_500_000


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
def test_the_fold_matches_a_model_under_any_batches_and_replays(clickhouse, name, seed):
    chance, run_id = random.Random(seed), "0" * 32
    tables = TableSets(ClickHouse(f"{clickhouse}/{name}")).current
    log = [events.RunStarted(Actor("a"), "sdk", '{"name": "n", "experiment": "e"}', run_id=run_id, time=0)]
    models = [{}]
    for offset in range(1, 12):
        said = {chance.randrange(8): chance.choice([None, 1.0, 2.0]) for _ in range(3)}
        lines = [
            events.EncodedLine(
                number, "completed" if s else "failed", "", "", "", 0.0, {"s": s} if s else {}, None
            )
            for number, s in said.items()
        ]
        log.append(events.LinesRecorded(lines, run_id=run_id, time=offset * 25_000))
        models.append(models[-1] | said)
    checkpoint, fold = 0, RunFold(tables)
    while checkpoint < len(log):
        end = min(checkpoint + chance.randint(1, 4), len(log))
        for offset in range(checkpoint, end):
            fold.apply(0, offset, log[offset])
        fold.flush()
        if checkpoint and chance.random() < 0.4:  # A crash after the rows and before the checkpoint.
            fold = RunFold(tables)
        else:
            checkpoint = end
        state, model = state_before(tables, run_id, checkpoint), models[checkpoint - 1]
        assert [each.offset for each in find_runs(tables, {0: checkpoint}, RunQuery(), None, 9, 0)] == [
            checkpoint - 1
        ]
        assert {
            each.number: each.scores.get("s") for each in read_lines(tables, LineQuery(state), 0, 99)[0]
        } == model
        assert (state.info.counts.total, state.info.counts.failed) == (
            len(model),
            list(model.values()).count(None),
        )
    [(total,)] = tables.query("SELECT sum(arraySum(cells.sum)) FROM rollups FINAL")
    assert total == sum(filter(None, models[-1].values()))


def test_a_run_whose_results_are_refused_still_ends(server, name):
    recorder = RunRecorder(current_client(), new_run(name, None))
    scoring = ScorerRun([Row({})], [lambda inputs: 1])
    scoring.report = lambda: RunReport(tags={"": "x"})
    with pytest.raises(evalog.InvalidInputError, match="a tag's key is empty"):
        recorder.record(scoring)
    assert evalog.get_run(name).status == "failed"
