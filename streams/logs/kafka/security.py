"""How connections to Kafka are encrypted, and who they log in as."""

import ssl
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from evalog.schemas.errors import InvalidInputError


@dataclass(frozen=True)
class KafkaSecurity:
    """If `tls` is None, a user, a CA file or a certificate turns TLS on, so that no password travels in clear."""

    tls: bool | None = None
    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None
    mechanism: str = "SCRAM-SHA-512"
    username: str | None = None
    password: str | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if bool(self.username) != bool(self.password):
            raise InvalidInputError("--kafka-username and --kafka-password go together")
        if self.key_file and not self.cert_file:
            raise InvalidInputError("--kafka-key-file needs --kafka-cert-file")
        if self.tls is False and (self.ca_file or self.cert_file):
            raise InvalidInputError("--no-kafka-tls cannot go with a CA file or a certificate")

    @cached_property
    def context(self) -> ssl.SSLContext | None:
        if not (any((self.ca_file, self.cert_file, self.username)) if self.tls is None else self.tls):
            return None
        try:
            context = ssl.create_default_context(cafile=self.ca_file)
        except OSError as error:
            raise InvalidInputError(f"cannot read certificates from {self.ca_file}: {error}") from None
        if self.cert_file:
            try:
                # Without a password, OpenSSL would ask for one on the terminal.
                context.load_cert_chain(self.cert_file, self.key_file, password="")
            except OSError as error:
                raise InvalidInputError(
                    f"cannot read a certificate and its unencrypted key from {self.cert_file}"
                    f"{f' and {self.key_file}' if self.key_file else ''}: {error}"
                ) from None
        return context

    def options(self) -> dict[str, Any]:
        """Returns the connection options, whose names are the same in kafka-python and aiokafka."""
        transport = "SSL" if self.context else "PLAINTEXT"
        if not self.username:
            return {"security_protocol": transport, "ssl_context": self.context}
        return {
            "security_protocol": f"SASL_{transport}",
            "ssl_context": self.context,
            "sasl_mechanism": self.mechanism,
            "sasl_plain_username": self.username,
            "sasl_plain_password": self.password,
        }
