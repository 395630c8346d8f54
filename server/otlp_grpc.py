"""The OTLP/gRPC receiver."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc

from evalog.schemas.errors import ConflictError, EvalogError, UnavailableError
from evalog.schemas.limits import MAX_REQUEST_BYTES
from evalog.server.gate import Capacity
from evalog.server.operating.metrics import count_refusal
from evalog.server.otlp import Export, export_logs, export_spans
from evalog.server.services.everything import Services

_SERVICES: dict[str, Export] = {"trace.v1.TraceService": export_spans, "logs.v1.LogsService": export_logs}
_OPTIONS = [("grpc.max_receive_message_length", MAX_REQUEST_BYTES), ("grpc.so_reuseport", 0)]
_THREADS = 4


def _method(export: Export, services: Services, capacity: Capacity) -> "grpc.RpcMethodHandler[bytes, bytes]":
    """It takes raw bytes, since gRPC's own parsing would fail a whole request for one bad span."""

    def call(body: bytes, context: grpc.ServicerContext) -> bytes:
        headers = {key: value for key, value in context.invocation_metadata() if isinstance(value, str)}
        try:
            with capacity.share(len(body)):
                return export(services, body, headers, False).SerializeToString()
        except EvalogError as error:
            count_refusal(error)
            retry = isinstance(error, UnavailableError)
            context.abort(
                grpc.StatusCode.UNAVAILABLE if retry else grpc.StatusCode.INVALID_ARGUMENT, str(error)
            )

    return grpc.unary_unary_rpc_method_handler(call)


@contextmanager
def grpc_receiver(services: Services, capacity: Capacity, address: str) -> Iterator[None]:
    handlers = [
        grpc.method_handlers_generic_handler(
            f"opentelemetry.proto.collector.{name}", {"Export": _method(export, services, capacity)}
        )
        for name, export in _SERVICES.items()
    ]
    server = grpc.server(ThreadPoolExecutor(_THREADS, "grpc"), handlers, options=_OPTIONS)
    try:
        server.add_insecure_port(address)
    except RuntimeError:
        raise ConflictError(f"cannot listen on {address}; pass another --grpc-port") from None
    server.start()
    try:
        yield
    finally:
        server.stop(grace=5).wait()
