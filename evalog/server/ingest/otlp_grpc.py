"""The OTLP/gRPC receiver."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc

from evalog.schemas.errors import ConflictError, EvalogError
from evalog.schemas.limits import MAX_REQUEST_BYTES
from evalog.server.access.logins import Logins
from evalog.server.http.gate import Capacity
from evalog.server.http.listening import Tls
from evalog.server.ingest.otlp import Export, OtlpReceiver
from evalog.server.operations.metrics import count_refusal
from evalog.server.wiring import Wiring

_SERVICES: dict[str, Export] = {
    "trace.v1.TraceService": OtlpReceiver.export_spans,
    "logs.v1.LogsService": OtlpReceiver.export_logs,
    "metrics.v1.MetricsService": OtlpReceiver.export_metrics,
}
_OPTIONS = [("grpc.max_receive_message_length", MAX_REQUEST_BYTES), ("grpc.so_reuseport", 0)]
_THREADS = 4
_CODES = {
    401: grpc.StatusCode.UNAUTHENTICATED,
    403: grpc.StatusCode.PERMISSION_DENIED,
    503: grpc.StatusCode.UNAVAILABLE,
}


def _method(export: Export, wiring: Wiring, capacity: Capacity) -> "grpc.RpcMethodHandler[bytes, bytes]":
    """The method takes raw bytes, since gRPC's own parsing would fail a whole request for one bad span."""

    def call(body: bytes, context: grpc.ServicerContext) -> bytes:
        headers = {key: value for key, value in context.invocation_metadata() if isinstance(value, str)}
        try:
            receiver = wiring.get(OtlpReceiver, wiring.get(Logins).caller(headers))
            with capacity.share(len(body)):
                return export(receiver, body, headers, False).SerializeToString()
        except EvalogError as error:
            count_refusal(error)
            context.abort(_CODES.get(error.status, grpc.StatusCode.INVALID_ARGUMENT), str(error))

    return grpc.unary_unary_rpc_method_handler(call)


@contextmanager
def grpc_receiver(wiring: Wiring, capacity: Capacity, address: str, tls: Tls | None) -> Iterator[None]:
    handlers = [
        grpc.method_handlers_generic_handler(
            f"opentelemetry.proto.collector.{name}", {"Export": _method(export, wiring, capacity)}
        )
        for name, export in _SERVICES.items()
    ]
    server = grpc.server(ThreadPoolExecutor(_THREADS, "grpc"), handlers, options=_OPTIONS)
    try:
        if tls:
            pair = (tls.key.read_bytes(), tls.certificate.read_bytes())
            server.add_secure_port(address, grpc.ssl_server_credentials([pair]))
        else:
            server.add_insecure_port(address)
    except RuntimeError:
        raise ConflictError(f"cannot listen on {address}; pass another --grpc-port") from None
    server.start()
    try:
        yield
    finally:
        server.stop(grace=5).wait()
