"""Serving beyond loopback, with TLS, and with several servers on one log."""

import subprocess

import grpc
import pytest
import urllib3

import evalog
from tests.access.access_kit import User, new_user, owner_of
from tests.authoring.flow_api import answering
from tests.support.processes import Server, eventually, new_clickhouse
from tests.support.spans import PROTOBUF, body_of, chat_trace, post_body

OWNERS = "the-owners-token-that-all-servers-share"


def test_with_a_login_any_host_will_do_but_not_another_sites_page(owner):
    def status(**headers):
        named = {name.replace("_", "-"): value for name, value in headers.items()}
        return owner.request("GET", "/api/v1/prices", named).status

    assert status(Host="evalog.example", Origin="https://evalog.example") == 200
    assert status(Origin="https://evalog.example", Sec_Fetch_Site="same-origin") == 200
    assert status(Host="evalog.example", Origin="https://other.example", Sec_Fetch_Site="cross-site") == 403
    assert status(Origin="null") == 403


class TlsServer(Server):
    def __init__(self, directory):
        super().__init__(directory)
        self.certificate, self.key = directory / "certificate.pem", directory / "key.pem"
        make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost"
        files = ["-addext", "subjectAltName=DNS:localhost", "-out", self.certificate, "-keyout", self.key]
        subprocess.run([*make.split(), *files], check=True, capture_output=True)
        self.url = f"https://localhost:{self.port}"
        self._http = urllib3.PoolManager(retries=False, timeout=60, ca_certs=self.certificate)

    def request(self, method, path, **arguments):
        return self._http.request(method, self.url + path, **arguments)

    def export(self, token):
        trusted = grpc.ssl_channel_credentials(self.certificate.read_bytes())
        with grpc.secure_channel(f"localhost:{self.grpc_port}", trusted) as channel:
            export = channel.unary_unary("/opentelemetry.proto.collector.trace.v1.TraceService/Export")
            metadata = [("authorization", f"Bearer {token}")] if token else []
            return export.future(body_of(chat_trace("q")), metadata=metadata, timeout=30).code()


@pytest.mark.slow
def test_any_other_address_needs_tokens_and_tls_carries_them(tmp_path, monkeypatch):
    server = TlsServer(tmp_path)
    monkeypatch.setenv("EVALOG_OWNER_TOKEN", OWNERS)
    monkeypatch.setenv("SSL_CERT_FILE", str(server.certificate))
    try:
        server.start("--host", "0.0.0.0", "--tls-certificate", server.certificate, "--tls-key", server.key)
        assert [server.request("GET", path).status for path in ("/api/v1/traces", "/metrics")] == [401, 401]
        codes = [
            server.export(each) for each in (None, new_user(server).token, new_user(server, ingest="a").token)
        ]
        assert codes == [
            grpc.StatusCode.UNAUTHENTICATED,
            grpc.StatusCode.PERMISSION_DENIED,
            grpc.StatusCode.OK,
        ]
        with owner_of(server) as owner:
            eventually(lambda: evalog.count_traces(experiment="a") == 1)
            # The job calls the server by an address that the certificate does not name.
            evalog.create_dataset("t").merge_records([{"inputs": {"question": "a"}}])
            telling = answering("return str(dict(os.environ))")
            flow_id = owner.api("POST", "/flows", {"name": "f", "content": telling})["flow_id"]
            batch = {"flow": {"flow_id": flow_id, "dataset": "t"}, "concurrency": 1}
            run = evalog.get_run(owner.api("POST", "/batches", batch)["run_id"])
            [line] = eventually(lambda: list(run.lines()))
            assert "SSL_CERT_FILE" in line.outputs["answer"]
            assert "EVALOG_OWNER_TOKEN" not in line.outputs["answer"]
        assert OWNERS not in server.output.read_text()
    finally:
        server.kill()


@pytest.mark.parametrize("set_up", ["kafka"])
def test_servers_of_one_log_agree_on_tokens_while_clickhouse_is_down(set_up, kafka, tmp_path, monkeypatch):
    monkeypatch.setenv("EVALOG_OWNER_TOKEN", OWNERS)
    listener = new_clickhouse(tmp_path / "clickhouse").start()
    (tmp_path / "second").mkdir()
    first = Server(tmp_path, kafka, listener.url)
    second = Server(tmp_path / "second", kafka, listener.url, first.name)
    try:
        for each in (first, second):
            each.start("--require-login")
        listener.kill()
        app = new_user(first, ingest="shop")
        there = User(second, app.name, app.token)
        post_body(there, body := body_of(chat_trace("q")))
        app.revoke()
        eventually(lambda: there.request("POST", "/v1/traces", PROTOBUF, body=body).status == 401)
        assert f"127.0.0.1:{listener.port}" not in second.request("GET", "/healthz").data.decode()
    finally:
        for each in (first, second, listener):
            each.kill()
