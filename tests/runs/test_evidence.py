"""An evidence file verifies with no server, and any change to it is named."""

import hashlib
import json
import zipfile

import pytest

import evalog
from evalog.schemas.evidence import RecordText
from evalog.schemas.hashes import digest_term, format_digest
from tests.support.processes import unique

MARKUP = "<script>alert(1)</script>"


def exact(outputs, expectations):
    return outputs == expectations["expected_response"]


def two_runs(ds):
    """A good baseline, and a run on 12 of the 13 records that gets them all wrong."""
    rows = [
        {"dataset_record_id": f"r{at}", "inputs": {"q": at}, "expectations": {"expected_response": f"é{at}"}}
        for at in range(12)
    ]
    ds.merge_records([*rows, {"inputs": {"q": "unused"}}], message="First")
    ds.patch_records("r0", tags={"hard": 1.0}, message="Second")
    chosen = {"data": ds, "scorers": [exact], "filter": "has_ground_truth = true"}
    baseline = evalog.evaluate(predict_fn=lambda q: f"é{q}", name="baseline", **chosen)
    run = evalog.evaluate(predict_fn=lambda q: MARKUP, name=MARKUP, **chosen)
    ds.patch_records("r1", expectations={"expected_response": "changed later"})
    return baseline, run


@pytest.fixture(scope="module")
def exported(shared_servers, tmp_path_factory):
    """The run's seal, and the files of its evidence."""
    path = tmp_path_factory.mktemp("evidence") / "evidence.zip"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EVALOG_URL", shared_servers("embedded").url)
        baseline, run = two_runs(evalog.create_dataset(unique("evidence"), experiment=unique("evidence")))
        run.export_evidence(path, baseline)
    with zipfile.ZipFile(path) as files:
        return run.seal, {name: files.read(name).decode() for name in files.namelist()}


def rewritten(path, files, forge_manifest=True):
    hashes = {name: hashlib.sha256(text.encode()).hexdigest() for name, text in files.items()}
    del hashes["manifest.json"]
    manifest = {"manifest.json": json.dumps({"format": 1, "files": hashes})} if forge_manifest else {}
    with zipfile.ZipFile(path, "w") as archive:
        for name, text in (files | manifest).items():
            archive.writestr(name, text)
    return path


@pytest.mark.slow
def test_it_holds_the_runs_the_records_used_and_the_verdict(server, ds, tmp_path, monkeypatch):
    baseline, run = two_runs(ds)
    path = tmp_path / "evidence.zip"
    said = server.cli("evidence", "export", run.id, path, "--baseline", "baseline").stdout
    assert "The gate failed" in said and "exact regressed" in said and run.seal in said
    with zipfile.ZipFile(path) as files:
        everything, page = b"".join(map(files.read, files.namelist())), files.read("index.html").decode()
    assert b'"q":"unused"' not in everything and b"changed later" not in everything
    assert MARKUP not in page and "12 of its 13 records, where has_ground_truth = true" in page

    monkeypatch.setenv("EVALOG_URL", "http://127.0.0.1:1")
    found = evalog.verify_evidence(path, expect=run.seal)
    assert [(each.seal, each.lines, each.records) for each in found.runs] == [
        (run.seal, 12, 12),
        (baseline.seal, 12, 12),
    ]
    assert found.runs[0].chain == run.info.dataset_state.chain
    assert evalog.verify_evidence(path, expect=hashlib.sha256(path.read_bytes()).hexdigest()) == found
    assert "not 00" in server.cli("evidence", "verify", path, "--expect", "00", status=1).stderr


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        ("run/lines.jsonl", '"exact":0.0', '"exact":1.0', "the scores or the status of line 0 were altered"),
        ("run/lines.jsonl", f'"outputs":"{MARKUP}"', '"outputs":"é0"', "the text of line 0 was altered"),
        ("run/run.json", '"exact/mean": 0.0', '"exact/mean": 1.0', "run/run.json: the run's metrics"),
        ("run/run.json", '"records": 12', '"records": 13', "run/run.json: the run's metrics"),
        ("run/records.jsonl", "é3", "other", "the record r3 was altered"),
        ("run/records.jsonl", '"hard":1.0', '"hard":1', "the record r0 was altered"),
        ("run/chain.jsonl", '"message":"First"', '"message":"Other"', "version 1 was altered"),
        ("run/chain.jsonl", '"added":13', '"added":12', "version 1 was altered"),
        ("baseline/lines.jsonl", '"exact":1.0', '"exact":0.0', "baseline/lines.jsonl: the scores"),
        ("run/lines.jsonl", '"number":5', '"number":"five"', "row 6, is not as evalog wrote it"),
    ],
)
def test_a_change_is_named_even_under_a_forged_manifest(exported, tmp_path, name, old, new, cause):
    files = exported[1]
    assert old in files[name]
    with pytest.raises(evalog.IntegrityError, match=cause):
        evalog.verify_evidence(
            rewritten(tmp_path / "e.zip", files | {name: files[name].replace(old, new, 1)})
        )


def test_no_file_can_change_go_or_come(exported, tmp_path):
    files, path = exported[1], tmp_path / "e.zip"
    assert evalog.verify_evidence(rewritten(path, files)).seal == exported[0]
    for name in files.keys() - {"manifest.json"}:
        with pytest.raises(evalog.IntegrityError, match=f"{name} was altered"):
            evalog.verify_evidence(rewritten(path, files | {name: files[name] + " "}, forge_manifest=False))
        with pytest.raises(evalog.IntegrityError, match=f"{name} was removed"):
            others = {other: text for other, text in files.items() if other != name}
            evalog.verify_evidence(rewritten(path, others, forge_manifest=False))
        if name.endswith(".jsonl"):
            with pytest.raises(evalog.IntegrityError, match=name):
                shortened = "".join(files[name].splitlines(keepends=True)[:-1])
                evalog.verify_evidence(rewritten(path, files | {name: shortened}))
    with pytest.raises(evalog.IntegrityError, match=r"more\.html was added"):
        evalog.verify_evidence(rewritten(path, files | {"more.html": ""}, forge_manifest=False))
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(evalog.IntegrityError, match="is damaged, or is not an evidence file"):
        evalog.verify_evidence(path)
    with pytest.raises(evalog.InvalidInputError, match="cannot read"):
        evalog.verify_evidence(tmp_path / "absent.zip")


def test_a_record_forged_with_its_hash_and_the_digest_is_caught_by_its_line(exported, tmp_path):
    seal, files = exported
    records, run = (
        list(map(json.loads, files["run/records.jsonl"].splitlines())),
        json.loads(files["run/run.json"]),
    )
    records[2]["content"]["expectations"]["expected_response"] = MARKUP
    old, new = records[2]["content_hash"], RecordText(**records[2]["content"]).hash()
    records[2]["content_hash"] = new
    change = digest_term(bytes.fromhex(old)) - digest_term(bytes.fromhex(new))
    run["digest_of_unused"] = format_digest(int(run["digest_of_unused"], 16) + change)
    forged = {"run/records.jsonl": "\n".join(map(json.dumps, records)), "run/run.json": json.dumps(run)}
    with pytest.raises(evalog.IntegrityError) as failure:
        evalog.verify_evidence(rewritten(tmp_path / "e.zip", files | forged), expect=seal)
    assert failure.value.details["faults"] == [
        "run/records.jsonl: the record r2 is not what its line was given"
    ]


@pytest.mark.parametrize("own_server", ["embedded"], indirect=True)
def test_an_evaluation_brings_its_run_and_an_erasure_keeps_it_all_provable(own_server, tmp_path):
    _, run = two_runs(evalog.create_dataset("audited"))
    mapping = {"prediction": "${run.outputs}", "groundtruth": "${data.expected_response}"}
    evaluation = evalog.run("gallery/classification_accuracy", run=run, column_mapping=mapping)
    evalog.erase("audited", "r7")
    found = evaluation.export_evidence(path := tmp_path / "e.zip")
    assert [(each.folder, each.seal, each.erased_lines, each.erased_records) for each in found.runs] == [
        ("run", evaluation.seal, 1, 1),
        ("run/base", run.seal, 1, 1),
    ]
    with zipfile.ZipFile(path) as files:
        assert not any("é7".encode() in files.read(name) for name in files.namelist())

    running = own_server.request("POST", "/api/v1/runs", json={"name": "running"}).json()
    with pytest.raises(evalog.ConflictError, match="has not ended"):
        evalog.get_run(running["run_id"]).export_evidence(path)
    assert evalog.verify_evidence(path) == found
