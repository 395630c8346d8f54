"""Who may reach the server, what it refuses, and how it says so."""

import http.client
import json

import pytest

import evalog
from tests.support.processes import eventually, free_port


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "evil.example"}, 403),
        ({"Host": "127.0.0.1.evil.example:4318"}, 403),
        ({"Origin": "http://evil.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Host": "localhost:9", "Origin": "http://localhost:9"}, 200),
        ({"Host": "[::1]:9"}, 200),
    ],
)
def test_host_and_origin_must_be_this_server(server, headers, status):
    assert server.request("GET", "/api/v1/experiments", headers=headers).status == status
    otlp = {"Content-Type": "application/x-protobuf"} | headers
    assert server.request("POST", "/v1/traces", body=b"", headers=otlp).status == status


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"{", "not valid JSON"),
        (b'{"edits": {}}', "Expected `array`"),
        (b'{"edit": []}', "unknown field `edit`"),
        (b'{"edits": [{"inputs": {}}, {"inputs": {"x": NaN}}]}', "edits[1].inputs.x is NaN"),
        (b'{"edits": [{"inputs": {"x": "\\ud83d"}}]}', "edits[0].inputs.x holds half a surrogate pair"),
        (b'{"edits": [{"inputs": {"x": "\xff"}}]}', "not valid JSON"),
        (b'{"edits": [{"inputs": {"x": 1e999}}]}', "out of range"),
        (b'{"edits": [{"inputs": {"x": %b}}]}' % (b"[" * 200 + b"]" * 200), "nested more than 100"),
        (b'{"edits": [{"inputs": {"x": %b}}]}' % (b"[" * 100_000), "nested more than 100"),
        (b'{"edits": [{"op": "delete"}]}', "delete needs a dataset_record_id"),
        (b'{"parts": [{"offset": 0, "sha256": "forged"}]}', "a part was not uploaded to this dataset"),
        (b'{"expected_version": -1}', "expected_version"),
    ],
    ids=range(12),
)
def test_a_bad_body_gets_a_400_that_names_the_cause(server, ds, body, cause):
    response = server.request("POST", f"/api/v1/datasets/{ds.dataset_id}/commits", body=body)
    assert (response.status, response.json()["code"]) == (400, "invalid_input")
    assert cause in response.json()["message"]
    assert ds.merge_records([{"inputs": {}}]).number == 1


def test_a_request_past_the_limit_is_refused_before_it_is_read(server):
    connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=10)
    connection.request("POST", "/api/v1/datasets", headers={"Content-Length": str(65 << 20)})
    response = connection.getresponse()
    assert (response.status, json.load(response)["message"]) == (
        413,
        "the request is over the limit of 64 MiB",
    )
    connection.close()


def test_requests_beyond_its_capacity_get_503_and_it_recovers(server):
    holders = []

    def refused_after_one_more_upload():
        holders.append(http.client.HTTPConnection("127.0.0.1", server.port))
        holders[-1].request("POST", "/v1/traces", headers={"Content-Length": str(64 << 20)})
        response = server.request("POST", "/v1/traces", json={})
        return response.status == 503 and response.headers["Retry-After"]

    assert eventually(refused_after_one_more_upload, 5) == "1"
    assert server.is_healthy()
    for holder in holders:
        holder.close()
    eventually(lambda: server.request("POST", "/v1/traces", json={}).status == 200)


@pytest.mark.parametrize(
    ("method", "path", "status", "cause"),
    [
        ("GET", "/api/v1/nothing", 404, "does not serve /api/v1/nothing"),
        ("GET", "/api/v1/datasets/d-0/records", 404, "no dataset 'd-0'"),
        ("GET", "/api/v1/traces?limit=0", 400, "limit"),
        ("GET", "/api/v1/traces?page=nonsense", 400, "page token"),
        ("PUT", "/api/v1/traces", 405, "Method Not Allowed"),
        ("POST", "/v1/traces", 415, "Content-Type must be"),
    ],
)
def test_other_mistakes(server, method, path, status, cause):
    response = server.request(method, path)
    assert (response.status, cause in response.json()["message"]) == (status, True)


def test_openapi_describes_the_api(server):
    paths = server.request("GET", "/api/v1/openapi/openapi.json").json()["paths"]
    body = paths["/api/v1/datasets/{dataset_id}/commits"]["post"]["requestBody"]
    assert body["content"]["application/json"]["schema"]["$ref"].endswith("CommitRequest")


@pytest.mark.slow
def test_a_start_that_cannot_work_gets_one_clear_line(shared_servers, tmp_path):
    running, port = shared_servers("embedded"), free_port()

    def refusal(*arguments):
        [line] = running.cli(*arguments, status=1).stderr.splitlines()
        return line

    fresh = ("serve", "--data-dir", tmp_path / "data")
    assert "another evalog is using" in refusal("serve", "--port", port, *running.locations)
    assert "another evalog is using" in refusal("rebuild", *running.locations)
    assert f"127.0.0.1:{running.port}: address already in use" in refusal(*fresh, "--port", running.port)
    assert "pass another --grpc-port" in refusal(*fresh, "--port", port, "--grpc-port", running.grpc_port)
    assert "not a PEM certificate" in refusal(*fresh, "--tls-certificate", __file__, "--tls-key", __file__)
    assert "must be a URL" in refusal(*fresh, "--clickhouse", "localhost:8123")
    assert "must be HOST:PORT" in refusal(*fresh, "--kafka", "127.0.0.1:port")
    assert "is unavailable" in refusal("rebuild", *fresh[1:], "--kafka", f"127.0.0.1:{port}")


def test_the_sdk_says_when_no_server_is_running(monkeypatch):
    monkeypatch.setenv("EVALOG_URL", f"http://127.0.0.1:{free_port()}")
    with pytest.raises(evalog.UnavailableError, match="is `evalog serve` running"):
        evalog.search_datasets()
