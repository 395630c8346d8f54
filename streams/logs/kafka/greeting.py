"""Tries a first connection to Kafka with aiokafka, because kafka-python reports every failure as a timeout."""

import asyncio
import ssl

from aiokafka import errors
from aiokafka.conn import create_conn, get_ip_port_afi

from evalog.schemas.errors import EvalogError, InvalidInputError, PermissionDeniedError, UnavailableError
from evalog.streams.logs.kafka.security import KafkaSecurity


def greet(servers: list[str], security: KafkaSecurity, timeout_ms: int) -> None:
    """Returns once any of the brokers has let us in. Only an UnavailableError is worth another try."""
    try:
        addresses = [get_ip_port_afi(server)[:2] for server in servers]
    except ValueError:
        addresses = []
    if not addresses or not all(host and 0 < port < 1 << 16 for host, port in addresses):
        raise InvalidInputError("--kafka must be HOST:PORT, or several of those with commas between")
    if failures := asyncio.run(_failures(addresses, security, timeout_ms)):
        explained = [_explained(each, f"Kafka at {','.join(servers)}", security) for each in failures]
        raise min(explained, key=lambda error: isinstance(error, UnavailableError))


async def _failures(
    addresses: list[tuple[str, int]], security: KafkaSecurity, timeout_ms: int
) -> list[Exception]:
    async def visit(host: str, port: int) -> None:
        (await create_conn(host, port, request_timeout_ms=timeout_ms, **security.options())).close()

    failures: list[Exception] = []
    visits = [asyncio.create_task(visit(*address)) for address in addresses]
    for attempt in asyncio.as_completed(visits):
        try:
            await attempt
        except (errors.KafkaError, OSError) as error:
            failures.append(error)
        else:
            for each in visits:
                each.cancel()
            await asyncio.gather(*visits, return_exceptions=True)
            return []
    return failures


def _explained(error: Exception, kafka: str, security: KafkaSecurity) -> EvalogError:
    match error:
        case errors.SaslAuthenticationFailed():
            return PermissionDeniedError(f"{kafka} refused the user {security.username!r} or its password")
        case errors.UnsupportedSaslMechanismError() | errors.IllegalSaslStateError():
            return PermissionDeniedError(
                f"{kafka} does not take {security.mechanism}; see --kafka-sasl-mechanism"
            )
        case ssl.SSLCertVerificationError():
            return PermissionDeniedError(
                f"the certificate of {kafka} is not trusted: {error.verify_message}; see --kafka-ca-file"
            )
        case errors.KafkaConnectionError() | ConnectionResetError() | ssl.SSLError():
            return UnavailableError(
                f"{kafka} hung up; does it expect other TLS settings, or a client certificate?"
            )
    return UnavailableError(f"{kafka} is unavailable: {str(error) or 'it does not answer'}")
