"""`evalog dataset` and `evalog record`, as a user types them."""

import json

import pytest

import evalog


def as_json(server, *arguments):
    return json.loads(server.cli(*arguments, "--json").stdout)


@pytest.mark.slow
def test_from_a_file_to_an_audit(server, name, tmp_path):
    (file := tmp_path / "qa.csv").write_text(
        "Question;Answer;Team\r\nWhere is 007?;In London;cx\r\nWho?;=me;ops\r\n", "utf-8-sig"
    )
    imported = server.cli("dataset", "import", name, file, "--tags", "team").stdout
    assert [line.split() for line in imported.splitlines()[1:]] == [
        ["Question", "inputs.question"],
        ["Answer", "expectations.answer"],
        ["Team", "tags.team"],
        ["Version", "1:", "2", "added"],
    ]
    first, second = (record["dataset_record_id"] for record in as_json(server, "record", "list", name))
    assert (
        server.cli(
            "record", "update", name, first, "--expectations", '{"answer": "In Paris"}', "-m", "moved"
        ).stdout
        == "Version 2: 1 updated\n"
    )
    assert server.cli("dataset", "diff", name).stdout.splitlines() == [
        f"~ {first}",
        '    - expectations.answer: "In London"',
        '    + expectations.answer: "In Paris"',
    ]
    server.cli("record", "patch", name, first, "--tag", "seen=yes", "--remove", "tags.team")
    server.cli("record", "delete", name, second)
    server.cli("dataset", "label", name, "prod", 1)
    blamed = {
        each["field"]: each["version"]["number"] for each in as_json(server, "dataset", "blame", name, first)
    }
    assert blamed == {"inputs.question": 1, "expectations.answer": 2, "tags.seen": 3}
    assert "Version 2, " in server.cli("dataset", "log", name, "--record", first).stdout
    assert server.cli("dataset", "restore", name, "prod").stdout == "Version 5: 1 added, 1 updated\n"
    log = server.cli("dataset", "log", name).stdout.splitlines()
    assert ("restore 1: 1 added, 1 updated" in log[1], "label prod -> 1" in log[2], "cli" in log[1]) == (
        True,
        True,
        True,
    )
    exported = [json.loads(line) for line in server.cli("dataset", "export", f"{name}@4").stdout.splitlines()]
    assert [(record["expectations"], record["tags"]) for record in exported] == [
        ({"answer": "In Paris"}, {"seen": "yes"})
    ]
    chain = as_json(server, "dataset", "show", f"{name}@prod")["chain"]
    assert "that of version 1" in server.cli("dataset", "verify", name, "--expect", chain).stdout


@pytest.mark.slow
def test_creating_describing_and_deleting(server, name):
    server.cli("dataset", "create", name, "--experiment", name, "--tag", "team=cx")
    server.cli(
        "dataset", "edit", name, "--description", "[bold]red\x1b[31m", "--untag", "team", "--tag", "a=b=c"
    )
    assert "[bold]red\\x1b[31m" in server.cli("dataset", "show", name).stdout
    server.cli("dataset", "set-schema", name, "--inputs-schema", '{"required": ["q"]}')
    assert server.cli("record", "add", name, "--inputs", "{}", status=1).stderr.startswith(
        "Error: record 1: inputs breaks"
    )
    server.cli("dataset", "import", name, "-", input='{"inputs": {"q": 1}}\n')
    [listed] = as_json(server, "dataset", "list", "--experiment", name)
    assert (listed["name"], listed["tags"], listed["records"]) == (name, {"a": "b=c"}, 1)
    server.cli("dataset", "delete", name)
    assert server.cli("dataset", "show", name, status=1).stderr == f"Error: there is no dataset '{name}'\n"
    server.cli("dataset", "undelete", name)
    assert len(evalog.get_dataset(name)) == 1


def test_a_failed_import_leaves_no_dataset(server, name, tmp_path):
    (file := tmp_path / "bad.jsonl").write_text(
        '{"inputs": {"q": 1}}\n{"inputs": {"q": 2}, "expectations": "x"}\n'
    )
    assert "line 2" in server.cli("dataset", "import", name, file, status=1).stderr
    assert evalog.search_datasets(name) == evalog.search_datasets(name, deleted=True) == []
    file.write_text("".join(json.dumps({"inputs": {}, "dataset_record_id": each}) + "\n" for each in "ab"))
    assert (
        "line 2: records b and a would have the same inputs"
        in server.cli("dataset", "import", name, file, status=1).stderr
    )
    assert evalog.search_datasets(name) == []


def test_tables_print_in_an_ascii_locale(server, ds, monkeypatch):
    ds.merge_records([{"inputs": {"city": "Zürich"}}])
    for variable, value in {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}.items():
        monkeypatch.setenv(variable, value)
    assert "Zürich" in server.cli("record", "list", ds.name).stdout


@pytest.mark.slow
def test_a_conflict_is_named_settled_and_reported(server, ds):
    ds.merge_records([{"dataset_record_id": "a", "inputs": {"question": "Why?"}}])
    ds.patch_records("a", tags={"by": "them"})
    patch = ("record", "patch", ds.name, "a", "--tag", "by=me", "--tag", "seen=yes", "--base-version", "1")
    assert "“Why?” was changed by tester in version 2" in server.cli(*patch, status=1).stderr
    settled = server.cli(*patch, "--on-conflict", "theirs")
    assert "1 edit was not applied, or only in part:\n  “Why?”" in settled.stderr
    assert (settled.stdout, ds.records()[0].tags) == ("Version 3: 1 updated\n", {"by": "them", "seen": "yes"})
