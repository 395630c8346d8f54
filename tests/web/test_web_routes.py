"""What the server does for the app, without a browser."""

import re

import pytest

import evalog
from evalog.formats.files import FORMATS


def test_the_page_is_locked_down_and_its_files_are_cached(server):
    page = server.request("GET", "/experiments/7/datasets")
    policy = page.headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
    assert (page.headers["X-Frame-Options"], page.headers["Cache-Control"]) == ("DENY", "no-store")
    [nonce] = re.findall(r"'nonce-(.+?)'", policy)
    assert nonce in page.data.decode()
    assert nonce not in server.request("GET", "/").data.decode()

    [path] = re.findall(r'src="(/assets/.+?\.js)"', page.data.decode())
    script = server.request("GET", path)
    assert "javascript" in script.headers["Content-Type"] and "immutable" in script.headers["Cache-Control"]


@pytest.mark.parametrize(
    "request_line",
    [
        "GET /api",
        "GET /api/v1/nothing",
        "GET /api/2.0/nothing",
        "GET /v1/nothing",
        "GET /version/nothing",
        "GET /metrics/nothing",
        "GET /healthz/nothing",
        "GET /assets/gone.js",
        "GET /assets/..%2F..%2Fpages.py",
        "POST /nothing",
    ],
)
def test_paths_for_programs_never_get_the_page(server, request_line):
    response = server.request(*request_line.split())
    # MLflow's paths answer in its own form.
    error = response.json()
    assert (response.status, error.get("code") or error["error_code"]) in (
        (404, "not_found"),
        (404, "ENDPOINT_NOT_FOUND"),
    )


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.slow
def test_an_export_uploads_to_an_equal_dataset(server, ds, name, format):
    ds.merge_records([{"inputs": {"big": 2**70, "one": 1.0, "code": "007"}}])
    file = server.request("GET", f"/api/v1/datasets/{ds.dataset_id}/export?format={format}").data
    copy = evalog.create_dataset(f"{name}-copy")
    reply = server.request("POST", f"/api/v1/datasets/{copy.dataset_id}/import?name=a.{format}", body=file)
    assert reply.json()["version"]["added"] == 4
    assert copy.digest == ds.digest


@pytest.mark.slow
def test_a_long_upload_is_one_version_or_nothing(server, name):
    dataset = evalog.create_dataset(name)
    path = f"/api/v1/datasets/{dataset.dataset_id}"
    rows = b"".join(b'{"inputs":{"n":%d}}\n' % n for n in range(12_000))
    refused = server.request("POST", f"{path}/import?name=a.jsonl", body=rows + b'{"inputs":5}')
    assert (refused.status, dataset.version) == (400, 0)
    assert "a.jsonl, line 12001" in refused.json()["message"]
    server.request("POST", f"{path}/import?name=a.jsonl", body=rows)
    assert (dataset.version, len(dataset)) == (1, 12_000)
    assert server.request("GET", f"{path}/export").data.count(b"\n") == 12_000


@pytest.mark.parametrize("file_name", ["../a.csv", "..", "a.docx"])
def test_a_file_needs_a_plain_name_of_a_known_format(server, file_name):
    response = server.request("POST", f"/api/v1/files/preview?name={file_name}", body=b"a\n1\n")
    assert (response.status, response.json()["code"]) == (400, "invalid_input")
