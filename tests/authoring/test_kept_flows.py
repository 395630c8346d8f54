"""Flows on the server: versions, who sees them, and folders going in and out."""

import base64
import io
import zipfile

import pytest

from tests.authoring.flow_api import ANSWER_YAML, FlowApi, answering


def zipped(files, method=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as archive:
        for path, content in files.items():
            archive.writestr(path, content)
    return base64.b64encode(buffer.getvalue()).decode()


def test_each_save_is_a_version_and_a_stale_one_changes_nothing(server, name):
    api = FlowApi(server)
    path = f"/flows/{api.create(name, content=answering('return 1'))}"
    second = {"base_version": 1, "content": answering("return 2"), "message": "Two"}
    assert [api.post(f"{path}/versions", **second)["version"] for _retry in range(2)] == [2, 2]
    stale = api.refusal(409, f"{path}/versions", base_version=1, content=answering("return 3"))
    assert "is now at version 2" in stale
    newest = api.get(path)
    assert [(each["version"], each["message"]) for each in newest["versions"]] == [
        (2, "Two"),
        (1, "Uploaded"),
    ]
    assert newest["content"]["text"] == answering("return 2")["text"]
    assert api.get(f"{path}?version=1")["content"]["text"] == answering("return 1")["text"]
    assert "already have a flow" in api.refusal(409, "/flows", name=name)


def test_a_flow_that_cannot_run_is_saved_and_says_why(server, name):
    api = FlowApi(server)
    flow_id = api.create(name, content={"text": {"flow.dag.yaml": ANSWER_YAML}})
    assert "there is no file 'reply.py'" in api.get(f"/flows/{flow_id}")["outline"]["problem"]


def test_a_flow_is_private_until_shared_and_only_the_token_changes_it(server, name):
    api, visitor = FlowApi(server), FlowApi(server, {"X-Evalog-User": "owner"})
    path = f"/flows/{api.create(name, source='gallery-groundedness')}"
    assert name not in [each["name"] for each in visitor.get("/flows")]
    visitor.send("GET", path, status=404)
    visitor.send("GET", f"{path}/archive", status=404)
    api.send("PATCH", path, {"shared": True})
    assert name in [each["name"] for each in visitor.get("/flows")]
    assert visitor.get(path)["outline"]["connections"] == [
        {"node": "judge", "input": "connection", "connection": "openai"}
    ]
    for method, target, body in [
        ("POST", "/flows", {"name": "mine"}),
        ("POST", f"{path}/versions", {"base_version": 1, "content": answering()}),
        ("POST", "/flows/test", {"content": answering()}),
        ("POST", "/batches", {}),
        ("POST", "/runs/any/resume", {}),
        ("PATCH", path, {"shared": False}),
        ("DELETE", path, None),
    ]:
        assert "needs the owner's token" in visitor.send(method, target, body, 403).json()["message"]
    assert "clone it" in api.refusal(
        403, "/flows/gallery-f1_score/versions", base_version=1, content=answering()
    )
    api.send("DELETE", path)
    api.send("GET", path, status=404)


def test_an_archive_comes_back_exactly_without_secrets_or_clutter(server, name):
    api = FlowApi(server)
    kept = {"flow.dag.yaml": ANSWER_YAML.encode(), "reply.py": b"# \xc3\xa9\r\n", "data/x.bin": b"\xff\x00"}
    dropped = {".env": b"KEY=1", "__pycache__/reply.pyc": b"", "azure.yml": b"type: open_ai\napi_key: k"}
    flow_id = api.create(
        name, archive=zipped({f"qa/{path}": data for path, data in (kept | dropped).items()})
    )
    with zipfile.ZipFile(io.BytesIO(api.send("GET", f"/flows/{flow_id}/archive").data)) as archive:
        assert {path: archive.read(path) for path in archive.namelist()} == kept


@pytest.mark.parametrize(
    ("sizes", "status", "cause"),
    [
        ({"../outside.py": 1}, 400, "is not a path inside"),
        ({"/outside.py": 1}, 400, "is not a path inside"),
        ({"..\\outside.py": 1}, 400, "is not a path inside"),
        ({"a": 1, "a/b": 1}, 400, "both a file and a folder"),
        ({"big": 5 << 20}, 413, "over the limit of 4 MiB"),
        ({f"part{number}": 4 << 20 for number in range(9)}, 413, "over the limit of 32 MiB"),
        ({f"file{number}": 0 for number in range(1000)}, 413, "the limit is 1000"),
    ],
)
def test_a_bad_archive_is_refused(server, name, sizes, status, cause):
    archive = zipped({"flow.dag.yaml": ANSWER_YAML} | {path: bytes(size) for path, size in sizes.items()})
    assert cause in FlowApi(server).refusal(status, "/flows", name=name, archive=archive)


def test_what_is_not_a_flow_archive_is_named(server, name):
    for archive, cause in [
        ("AAAA", "not a readable zip"),
        (zipped({"notes.txt": ""}), "has no flow.dag.yaml"),
        (zipped({"a/flow.dag.yaml": "", "b/flow.dag.yaml": ""}), "several flows"),
        (zipped({"flow.dag.yaml": ""}, zipfile.ZIP_BZIP2), "not compressed with deflate"),
    ]:
        assert cause in FlowApi(server).refusal(400, "/flows", name=name, archive=archive)
