"""An import that is cancelled, interrupted or cut off changes nothing, or says that it was too late."""

import json
import os
import signal
import socket
import subprocess
import tempfile
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import evalog
from tests.faults.lossy_proxy import LossyProxy
from tests.support.processes import EVALOG, eventually


def lines(count):
    return b"".join(b'{"inputs":{"n":%d}}\n' % n for n in range(count))


def datasets_named(name):
    return evalog.search_datasets(name) + evalog.search_datasets(name, deleted=True)


class Upload:
    """An import as the web app sends it. It creates the dataset unless one is given."""

    def __init__(self, server, name, ds=None):
        self.server, self.commit_id = server, uuid.uuid4().hex
        self.create = None if ds else {"name": name}
        self.path = f"/api/v1/datasets/{ds.dataset_id if ds else f'd-{uuid.uuid4().hex}'}/import"
        self.file_name = f"{self.commit_id}.jsonl"
        self.target = f"{self.path}?name={self.file_name}&commit_id={self.commit_id}"
        self.target += "" if ds else f"&create={name}"

    def send(self, count=3):
        return self.server.request("POST", self.target, body=lines(count))

    def cancel(self):
        asked = {"commit_id": self.commit_id, "create": self.create}
        return self.server.request("POST", f"{self.path}/cancel", json=asked).json()["version"]

    def is_on_the_server(self):
        return any(Path(tempfile.gettempdir()).glob(f"evalog-upload-*/{self.file_name}"))


@pytest.fixture
def file(tmp_path):
    (path := tmp_path / "rows.jsonl").write_bytes(lines(3000))
    return path


def test_a_cancel_that_overtakes_its_import_stops_it(server, ds, name):
    for upload in (Upload(server, name, ds), Upload(server, f"{name}-new")):
        assert upload.cancel() is None
        assert upload.send().status == 409
    assert (ds.version, [entry.action for entry in ds.log()]) == (0, ["create"])
    assert datasets_named(f"{name}-new") == []
    assert Upload(server, f"{name}-new").send().status == 200
    ds.verify()


def test_a_late_cancel_says_which_version_was_made(server, name):
    upload = Upload(server, name)
    made = upload.send().json()["version"]
    assert upload.cancel() == made
    assert len(evalog.get_dataset(name)) == 3


def test_a_cancel_that_races_its_import_tells_the_truth(server, name):
    with ThreadPoolExecutor(1) as pool:
        for number in range(8):
            upload = Upload(server, table := f"{name}-{number:02}")
            sending = pool.submit(upload.send, 100)
            # Each of these requests lets the import get a little further.
            for _ in range(number):
                evalog.search_datasets(table)
            version, status = upload.cancel(), sending.result().status
            left = [len(each) for each in evalog.search_datasets(table)]
            assert (status == 200, left) == ((True, [100]) if version else (False, []))


@pytest.mark.parametrize("share_sent", [0.5, 1], ids=["during the upload", "after it"])
def test_a_cut_connection_leaves_nothing(server, name, share_sent):
    upload, body = Upload(server, name), lines(200_000)
    head = f"POST {upload.target} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: {len(body)}\r\n\r\n"
    with socket.create_connection(("127.0.0.1", server.port)) as connection:
        connection.sendall(head.encode() + body[: int(len(body) * share_sent)])
        eventually(upload.is_on_the_server)
    eventually(lambda: not upload.is_on_the_server())
    assert datasets_named(name) == []


@pytest.mark.parametrize(
    "last_rows",
    [
        b'{"inputs": 5}',
        b'{"inputs": {"n": 0}, "outputs": 1}\n{"inputs": {"n": 0}, "outputs": 2}',
        b'{"inputs": {}, "dataset_record_id": "a"}\n{"inputs": {}, "dataset_record_id": "b"}',
    ],
    ids=["a bad row", "rows that disagree", "refused by the fold"],
)
def test_a_refused_file_creates_nothing(server, name, file, last_rows):
    file.write_bytes(lines(3000) + last_rows)
    with pytest.raises(evalog.EvalogError, match=r"line 300[12]"):
        evalog.import_dataset(name, file, experiment=name)
    assert datasets_named(name) == []
    assert name not in [each.name for each in evalog.list_experiments()]


def test_ctrl_c_while_the_file_is_read_leaves_nothing(server, name, file):
    def interrupt(share):
        if share:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt, match="nothing was imported"):
        evalog.import_dataset(name, file, progress=interrupt)
    assert datasets_named(name) == []
    assert evalog.import_dataset(name, file).added == 3000


class LosingTheReply(LossyProxy):
    """Loses the first reply to an import, after calling `meanwhile`."""

    def meanwhile(self):
        pass

    def cut(self, reply):
        if b'"counts"' not in reply or self.lost:
            return None
        self.lost += 1
        self.meanwhile()
        return b""


def test_a_lost_reply_is_fetched_again(server, name, file, monkeypatch):
    file.write_bytes(lines(3) * 2)
    with LosingTheReply.before(server.url) as proxy:
        monkeypatch.setenv("EVALOG_URL", proxy.url)
        version = evalog.import_dataset(name, file)
        assert (proxy.lost, version.number, version.added, version.merged) == (1, 1, 3, 3)


class AnsweringEarly(LossyProxy):
    """Turns the reply to an import into that of a server whose processor is behind."""

    def cut(self, reply):
        head, separator, body = reply.partition(b"\r\n\r\n")
        if b'"counts"' not in reply:
            return None
        self.lost += 1
        text = body if separator else head
        early = json.dumps(json.loads(text) | {"version": None, "fields_removed": None}).encode()
        return reply.replace(text, early.ljust(len(text)))


def test_a_commit_that_is_not_yet_visible_is_awaited_and_not_sent_again(server, ds, file, monkeypatch):
    ds.merge_records([{"inputs": {"n": 1}, "outputs": "said"}])
    file.write_bytes(b'{"inputs": {"n": 1}, "outputs": null}\n' + lines(3))
    with AnsweringEarly.before(server.url) as proxy:
        monkeypatch.setenv("EVALOG_URL", proxy.url)
        version = evalog.import_dataset(ds.name, file)
    assert (proxy.lost, version.added, version.merged, version.fields_removed) == (1, 2, 1, {"outputs": 1})


def test_a_late_ctrl_c_says_that_the_file_was_imported(server, name, file):
    arrived, ended = threading.Event(), threading.Event()
    with LosingTheReply.before(server.url) as proxy:
        proxy.meanwhile = lambda: (arrived.set(), ended.wait(60))
        with subprocess.Popen(
            [EVALOG, "dataset", "import", name, file],
            env=os.environ | {"EVALOG_URL": proxy.url},
            stderr=subprocess.PIPE,
            text=True,
            # A shell ignores this signal in the programs that it runs in the background, and children inherit that.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as command:
            assert arrived.wait(60)
            command.send_signal(signal.SIGINT)
            said = command.stderr.read()
        ended.set()
    assert (command.returncode, said) == (
        130,
        "Interrupted; it was too late to stop: the file was imported as version 1.\n",
    )


def test_a_dataset_that_a_stopped_server_left_empty_does_not_block_its_name(server, name):
    evalog.create_dataset(f"{name}-by-hand")
    assert Upload(server, f"{name}-by-hand").send().json()["code"] == "already_exists"

    headers = {"X-Evalog-User": "ana"}
    new = {"name": name, "source": "imported from rows.jsonl"}
    left = server.request("POST", "/api/v1/datasets", json=new, headers=headers).json()["dataset_id"]
    upload = Upload(server, name)
    assert upload.send().json()["code"] == "already_exists"
    assert server.request("POST", upload.target, body=lines(3), headers=headers).json()["dataset_id"] == left
    assert upload.cancel()["added"] == 3
