import json
import stat
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from nacl.public import PrivateKey

import evalog
from evalog.schemas.api.access import SealedConnection, SecretsRequest
from evalog.sdk.owner import owner_client
from tests.flows.flow_kit import one_node_flow
from tests.flows.model_server import ModelServer, Response
from tests.support.processes import Server, eventually

KEY = "sk-kept-from-every-reader"
ROWS = [{"question": "Why?", "answer": "Because."}]


def test_the_owners_token(server, ds, monkeypatch):
    path = server.data_dir / "owner-token"
    token = path.read_text().strip()
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    eventually(lambda: f"{server.url}/#token={token}" in server.output.read_text())
    assert not ds.merge_records([{"inputs": {"n": 1}}]).actor_verified
    monkeypatch.setenv("EVALOG_TOKEN", token)
    version = evalog.get_dataset(ds.name).merge_records([{"inputs": {"n": 2}}])
    assert (version.actor, version.actor_verified) == ("owner", True)
    monkeypatch.setenv("EVALOG_TOKEN", "wrong")
    with pytest.raises(evalog.PermissionDeniedError, match="not this server's"):
        evalog.get_dataset(ds.name)
    for method, route, body in [
        ("POST", "connections", {"name": "c", "type": "open_ai"}),
        ("PATCH", "connections", {"name": "c"}),
        ("DELETE", "connections?name=c", None),
        ("POST", "connections/sealed", {"name": "c", "public_key": "A" * 43 + "="}),
        ("POST", "scoring-rules", {"name": "r", "settings": {"flow": "gallery/fluency"}}),
        ("PATCH", "scoring-rules/r", {"paused": False}),
        ("DELETE", "scoring-rules/r", None),
    ]:
        assert server.request(method, f"/api/v1/{route}", json=body).status == 403


def test_the_token_is_not_sent_to_another_address_that_relays_the_proof(server, monkeypatch):
    class Relay(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(server.request("GET", self.path).data)

    with HTTPServer(("127.0.0.1", 0), Relay) as relay:
        threading.Thread(target=relay.handle_request).start()
        monkeypatch.setenv("EVALOG_URL", f"http://127.0.0.1:{relay.server_port}")
        assert "Authorization" not in owner_client().headers
    monkeypatch.setenv("EVALOG_URL", f"http://localhost:{server.port}")
    assert "Authorization" in owner_client().headers


@pytest.mark.slow
def test_a_flow_gets_the_secret_and_nothing_else_does(server, name):
    with ModelServer(lambda request: "Score: 4") as model:
        server.cli(
            "connection", "create", name, "--set", f"base_url={model.url}", "--secret", "api_key", input="old"
        )
        evalog.update_connection(name, api_key=KEY)
        assert evalog.run("gallery/fluency", ROWS, connection=name).metrics["gpt_fluency"] == 4
        assert model.requests[0].headers["authorization"] == f"Bearer {KEY}"
        stored = [{"inputs": {"question": "Why?"}, "outputs": "Because."}]
        assert evalog.evaluate(stored, ["gallery/fluency"], connection=name).metrics == {"fluency/mean": 4}
        model.reply = lambda request: Response(401, {"error": {"message": f"Incorrect key {KEY}"}})
        failed = evalog.run("gallery/fluency", ROWS, connection=name)
    assert "Incorrect key ***" in failed.error
    request = SecretsRequest(name, bytes(PrivateKey.generate().public_key))
    reply = owner_client().post("/connections/sealed", SealedConnection, request)
    assert reply.connection.secrets == ["api_key"]
    assert KEY not in repr(
        [reply, failed.lines(), server.cli("connection", "list").stdout, server.output.read_text()]
    )
    for path in server.data_dir.glob("log.sqlite*"):
        assert KEY.encode() not in path.read_bytes()
    with pytest.raises(evalog.AlreadyExistsError):
        evalog.create_connection(name, api_key=KEY)
    with pytest.raises(evalog.InvalidInputError, match="base_url holds a password"):
        evalog.update_connection(name, base_url=f"http://me:{KEY}@127.0.0.1/v1")
    server.cli("connection", "delete", name)
    with pytest.raises(evalog.NotFoundError, match="which does not exist"):
        evalog.run("gallery/fluency", ROWS, connection=name)


def test_a_custom_connection_from_a_file(server, name, tmp_path, monkeypatch):
    monkeypatch.setenv("THE_KEY", KEY)
    declared = {
        "name": name,
        "type": "custom",
        "configs": {"region": "eu"},
        "secrets": {"key": "${env:THE_KEY}"},
    }
    (tmp_path / "connection.yaml").write_text(json.dumps(declared))
    server.cli("connection", "create", "-f", tmp_path / "connection.yaml")
    assert evalog.update_connection(name, key=KEY + "2").configs == {"region": "eu"}
    flow = one_node_flow(tmp_path / "flow", "return len(os.environ['KEY'])")
    run = evalog.run(flow, [{"x": 1}], environment_variables={"KEY": f"${{{name}.key}}"})
    assert run.lines()[0].outputs == {"y": len(KEY) + 1}


def test_a_second_server_needs_the_first_ones_key(kafka, tmp_path_factory, monkeypatch):
    first = Server(tmp_path_factory.mktemp("first"), kafka)
    second = Server(tmp_path_factory.mktemp("second"), kafka, name=first.name)
    try:
        monkeypatch.setenv("EVALOG_URL", first.start().url)
        evalog.create_connection("shared", api_key=KEY)
        monkeypatch.setenv("EVALOG_URL", second.start().url)
        for refused in (
            lambda: evalog.create_connection("other"),
            lambda: evalog.update_connection("shared"),
        ):
            with pytest.raises(evalog.ConflictError, match="a key that this server lacks"):
                refused()
        (second.data_dir / "secret-key").write_bytes((first.data_dir / "secret-key").read_bytes())
        assert evalog.update_connection("shared", model="m").secrets == ["api_key"]
    finally:
        first.kill()
        second.kill()


def test_a_custom_connections_key_is_a_secret(server, name):
    info = evalog.create_connection(name, "custom", api_key=KEY, region="north")
    assert (info.configs, info.secrets) == ({"region": "north"}, ["api_key"])
