"""TLS and logins, against a real broker and ClickHouse's listener."""

import subprocess
from contextlib import ExitStack, closing
from types import SimpleNamespace

import pytest
from kafka import KafkaAdminClient
from kafka.admin import ScramMechanism, UserScramCredentialUpsertion

import evalog
from deploy.kafka.broker import QUICK_START, Broker
from evalog.cli.operations.locations import located
from evalog.projections.storage.clickhouse import ClickHouse
from evalog.schemas.errors import InvalidInputError, PermissionDeniedError, UnavailableError
from evalog.streams.logs.base import RESULTS, Outgoing
from evalog.streams.logs.kafka.log import KafkaLog
from evalog.streams.logs.kafka.security import KafkaSecurity
from tests.faults.lossy_proxy import LossyProxy
from tests.support.processes import Server, free_port, new_clickhouse

PASSWORD, WRONG = "right/s3cret@#", "wrong-s3cret"
_SECURITY = "org.apache.kafka.common.security"


@pytest.fixture(scope="module")
def pem(tmp_path_factory):
    """Self-signed certificates for 127.0.0.1. `both` has the key too."""
    directory = tmp_path_factory.mktemp("certificates")

    def make(name):
        files = SimpleNamespace(**{each: directory / f"{name}.{each}" for each in ("key", "cert", "both")})
        command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
        names = ["-subj", f"/CN={name}", "-addext", "subjectAltName=IP:127.0.0.1"]
        subprocess.run(
            [*command.split(), *names, "-keyout", files.key, "-out", files.cert],
            check=True,
            capture_output=True,
        )
        files.both.write_text(files.key.read_text() + files.cert.read_text())
        return files

    return SimpleNamespace(**{name: make(name) for name in ("server", "client")})


@pytest.fixture(scope="module")
def secured(tmp_path_factory, pem):
    """The addresses of a broker's listeners: `sasl` wants a login over TLS, and `mutual` a client certificate."""
    port, controller = free_port(), free_port()
    addresses = SimpleNamespace(sasl=f"127.0.0.1:{free_port()}", mutual=f"127.0.0.1:{free_port()}")
    listeners = f"SASL_SSL://{addresses.sasl},SSL://{addresses.mutual}"
    settings = {
        "listeners": f"PLAINTEXT://127.0.0.1:{port},CONTROLLER://127.0.0.1:{controller},{listeners}",
        "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL,SSL:SSL",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": pem.server.both,
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": pem.client.cert,
        "listener.name.ssl.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
        "listener.name.sasl_ssl.plain.sasl.jaas.config": (
            f'{_SECURITY}.plain.PlainLoginModule required user_evalog="{PASSWORD}";'
        ),
        "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": f"{_SECURITY}.scram.ScramLoginModule required;",
    }
    broker = Broker(
        tmp_path_factory.mktemp("kafka"), port, controller, settings=settings, java_options=QUICK_START
    )
    broker.start()
    try:
        with KafkaAdminClient(bootstrap_servers=broker.address, bootstrap_timeout_ms=120_000) as admin:
            admin.alter_user_scram_credentials(
                [UserScramCredentialUpsertion("evalog", ScramMechanism.SCRAM_SHA_512, PASSWORD)]
            )
        yield addresses
    finally:
        broker.kill()


def test_a_server_logs_in_to_both_over_tls_and_never_shows_a_password(
    tmp_path, pem, secured, started, monkeypatch
):
    listener = new_clickhouse(tmp_path / "clickhouse")
    # The listener of clickhouse-local refuses to speak HTTPS, so a proxy adds TLS and passes the login on.
    proxy = LossyProxy.before(listener.url, certificate=pem.server.both)
    server = Server(tmp_path, secured.sasl, proxy.url)
    trust = ["--kafka-ca-file", pem.server.cert, "--clickhouse-ca-file", pem.server.cert]
    server.locations += [*trust, "--kafka-username", "evalog"]
    monkeypatch.setenv("EVALOG_KAFKA_PASSWORD", PASSWORD)
    monkeypatch.setenv("EVALOG_LOG_LEVEL", "debug")
    with proxy, ExitStack() as stack:
        stack.callback(listener.start().kill)
        started(server)
        assert evalog.create_dataset("secured").merge_records([{"inputs": {"q": 1}}]).number == 1
        shown = [server.request("GET", "/api/v1/status").data.decode()]
        for command, change, cause in (
            ("worker", ["--kafka-password", WRONG], "refused the user 'evalog' or its password"),
            (
                "rebuild",
                ["--clickhouse", f"https://evalog:{WRONG}@{proxy.address}"],
                "AUTHENTICATION_FAILED",
            ),
            ("rebuild", ["--clickhouse-ca-file", pem.client.cert], "certificate verify failed"),
        ):
            shown.append(server.cli(command, *server.locations, *change, status=1).stderr)
            assert cause in shown[-1]
        assert "s3cret" not in "".join([*shown, server.output.read_text()])


def test_a_server_shows_a_client_certificate(tmp_path, pem, secured, started):
    server = Server(tmp_path, secured.mutual)
    server.locations += ["--kafka-ca-file", pem.server.cert]
    server.locations += ["--kafka-cert-file", pem.client.cert, "--kafka-key-file", pem.client.key]
    started(server)
    assert evalog.create_dataset("secured").merge_records([{"inputs": {"q": 1}}]).number == 1


def test_plain_works_and_each_mistake_is_named(pem, secured, name):
    login = {"ca_file": pem.server.cert, "username": "evalog", "password": PASSWORD, "mechanism": "PLAIN"}
    for address, change, error, cause in (
        (secured.sasl, {"password": WRONG}, PermissionDeniedError, "refused the user"),
        (secured.sasl, {"mechanism": "SCRAM-SHA-256"}, PermissionDeniedError, "does not take SCRAM-SHA-256"),
        (secured.sasl, {"ca_file": None}, PermissionDeniedError, "is not trusted"),
        (secured.sasl.replace("127.0.0.1", "localhost"), {}, PermissionDeniedError, "Hostname mismatch"),
        (secured.sasl, {"ca_file": None, "tls": False}, UnavailableError, "other TLS settings"),
        (secured.mutual, {"username": None, "password": None}, UnavailableError, "a client certificate"),
        (secured.mutual, {"cert_file": pem.client.cert}, InvalidInputError, "its unencrypted key"),
        (secured.sasl, {"ca_file": pem.client.key}, InvalidInputError, "cannot read certificates"),
        (secured.sasl, {"password": None}, InvalidInputError, "go together"),
    ):
        with pytest.raises(error, match=cause) as refusal:
            KafkaLog(address, name, KafkaSecurity(**login | change))
        assert "s3cret" not in str(refusal.value)
    with closing(KafkaLog(secured.sasl, name, KafkaSecurity(**login))) as log:
        [offset] = log.append(RESULTS, [Outgoing(0, "", b"over TLS")])
        assert log.read(RESULTS, 0, offset, 1)[0].value == b"over TLS"


@pytest.mark.parametrize("password", ["s3cret/x", "12/s3cret", "12#s3cret", "12?s3cret", "[s3cret"])
def test_a_password_that_breaks_the_url_is_not_quoted(password):
    with pytest.raises(InvalidInputError, match="percent-encoded") as refusal:
        ClickHouse(f"https://evalog:{password}@127.0.0.1:8443/evalog")
    assert "s3cret" not in str(refusal.value)


def test_the_processes_that_a_server_starts_inherit_no_password(tmp_path, monkeypatch):
    url = "https://evalog:s3cret@127.0.0.1"
    monkeypatch.setenv("EVALOG_KAFKA_PASSWORD", PASSWORD)
    monkeypatch.setenv("EVALOG_CLICKHOUSE", url)
    where = located(
        tmp_path,
        clickhouse=url,
        kafka_username="evalog",
        kafka_password=PASSWORD,
        kafka_sasl_mechanism="PLAIN",
    )
    assert "s3cret" not in subprocess.check_output("env", text=True) + repr(where)
