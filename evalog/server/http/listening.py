"""Where a server listens, and what that asks of its callers."""

import ipaddress
import ssl
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path

from evalog.schemas.errors import InvalidInputError


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


@dataclass
class Tls:
    """PEM files: the certificate followed by its chain, and a key with no passphrase."""

    certificate: Path
    key: Path
    # The SHA-256 of the certificate as it was at start-up, by which the server's jobs recognise it.
    fingerprint: str = field(init=False)

    def __post_init__(self) -> None:
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(self.certificate, self.key, password="")
        except OSError as error:
            raise InvalidInputError(
                f"{self.certificate} and {self.key} are not a PEM certificate and its unencrypted key: {error}"
            ) from None
        self.fingerprint = self._read_fingerprint()

    def _read_fingerprint(self) -> str:
        text = self.certificate.read_text("latin-1")
        first = text[text.index(ssl.PEM_HEADER) : text.index(ssl.PEM_FOOTER)] + ssl.PEM_FOOTER
        return sha256(ssl.PEM_cert_to_DER_cert(first)).hexdigest()


@dataclass(frozen=True)
class Listening:
    """A worker may have no `port`. A `grpc_port` of 0 turns gRPC off."""

    host: str
    port: int | None
    grpc_port: int = 0
    require_login: bool = False
    tls: Tls | None = None

    @property
    def needs_login(self) -> bool:
        return self.require_login or not is_loopback(self.host)

    def url(self, port: int) -> str:
        return f"{'https' if self.tls else 'http'}://{address(self.host, port)}"
