"""Running the server until it is told to stop."""

import gc
import logging
import os
import signal
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, suppress

import uvicorn

from evalog.schemas.errors import ConflictError, UnavailableError
from evalog.server.dashboards.live import LiveDashboards
from evalog.server.http.app import create_app
from evalog.server.http.gate import Capacity, gated
from evalog.server.http.listening import Listening, address, is_loopback
from evalog.server.operations.health import Health
from evalog.server.operations.log_lines import configure_logging
from evalog.server.operations.metrics import measured
from evalog.server.runtime import Runtime
from evalog.server.wiring import Wiring
from evalog.streams.installation import Locations
from evalog.streams.upkeep.housekeeping import GenerationWatch

WhileReady = Callable[[str], AbstractContextManager[None]]

_STOP_SECONDS = 15
_RETRY_SECONDS = 1

logger = logging.getLogger(__name__)


class _Server(uvicorn.Server):
    """uvicorn waits for open responses before it stops, so streams that never end are closed first."""

    def __init__(self, config: uvicorn.Config, end_streams: Callable[[], None]) -> None:
        super().__init__(config)
        self._end_streams = end_streams

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._end_streams()
        await super().shutdown(sockets)


def configure_process(log_level: str = "warning") -> None:
    configure_logging(log_level)
    # A batch makes many short-lived objects with no cycles; collecting every 700 of them is a large cost.
    gc.set_threshold(50_000, 20, 20)


def _listen(host: str, port: int, option: str) -> socket.socket:
    try:
        return socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048
        )
    except OSError as error:
        cause = os.strerror(error.errno or 0).lower()
        raise ConflictError(
            f"cannot listen on {address(host, port)}: {cause}; pass another {option}"
        ) from None


def serve(
    locations: Locations,
    listening: Listening,
    while_ready: WhileReady,
    is_worker: bool = False,
) -> None:
    """`while_ready(url)` is entered once reads and writes work, and left when the server stops.

    A worker runs the same processors and reactors as a server, but has no API.
    """
    host, port = listening.host, listening.port
    if not (is_worker or is_loopback(host) or listening.tls):
        logger.warning("without --tls-certificate, tokens and data travel in clear unless a proxy adds TLS")
    stop, ready = threading.Event(), threading.Event()
    with ExitStack() as stack:
        listeners: list[socket.socket] = []
        announcer = None
        for runtime in _runtimes(locations, listening, stop, stack):
            if announcer is None:
                if port is not None:
                    # It stays open from one generation to the next, so that clients wait rather than fail.
                    listeners.append(stack.enter_context(_listen(host, port, "--port")))
                url = "".join(listening.url(each.getsockname()[1]) for each in listeners)
                announcer = threading.Thread(
                    target=_announce, args=(ready, stop, while_ready(url)), daemon=True
                )
                announcer.start()
            _serve_generation(runtime, listeners, listening, is_worker, stop, ready)
            if stop.is_set():
                announcer.join(_STOP_SECONDS)
    logger.info("stopped")


def _runtimes(
    locations: Locations, listening: Listening, stop: threading.Event, stack: ExitStack
) -> Iterator[Runtime]:
    """Yields a runtime for each generation of the log, until a signal sets `stop`. `stack` closes the last one."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    generation = stack.enter_context(ExitStack())
    while runtime := _opened(locations, listening, stop):
        yield generation.enter_context(runtime)
        generation.close()


def _opened(locations: Locations, listening: Listening, stop: threading.Event) -> Runtime | None:
    """Waits through an outage of the log, which may just be starting. Returns None if told to stop meanwhile."""
    reported = None
    while not stop.is_set():
        try:
            return Runtime(locations, listening)
        except UnavailableError as error:
            if str(error) != reported:
                logger.warning("waiting to start: %s", reported := str(error))
        stop.wait(_RETRY_SECONDS)
    return None


def _serve_generation(
    runtime: Runtime,
    listeners: list[socket.socket],
    listening: Listening,
    is_worker: bool,
    stop: threading.Event,
    ready: threading.Event,
) -> None:
    capacity, host, grpc_port, tls = Capacity(), listening.host, listening.grpc_port, listening.tls
    with ExitStack() as stack:
        if grpc_port:
            from evalog.server.ingest.otlp_grpc import grpc_receiver

            # The port is tried first, since gRPC would report one that is in use with several lines of its own.
            _listen(host, grpc_port, "--grpc-port").close()
        runtime.start()
        if grpc_port:
            stack.enter_context(grpc_receiver(runtime.wiring, capacity, address(host, grpc_port), tls))
        app = measured(gated(create_app(runtime.wiring, is_worker), capacity, listening.needs_login))
        config = uvicorn.Config(
            app,
            interface="asgi3",
            ws="none",
            log_config=None,
            access_log=False,
            timeout_graceful_shutdown=_STOP_SECONDS,
            timeout_keep_alive=75,
            proxy_headers=False,
            ssl_certfile=tls.certificate if tls else None,
            ssl_keyfile=tls.key if tls else None,
        )
        server = _Server(config, runtime.wiring.get(LiveDashboards).close)
        threading.Thread(target=_watch, args=(server, runtime.wiring, stop, ready), daemon=True).start()
        gc.freeze()
        # uvicorn closes the socket that it is given, and raises a signal again when it is done.
        server.run([each.dup() for each in listeners])


def _watch(server: uvicorn.Server, wiring: Wiring, stop: threading.Event, ready: threading.Event) -> None:
    """Sets `ready` when reads and writes work. Ends the server on a stop, or when an erasure replaces the log."""
    health, generations = wiring.get(Health), wiring.get(GenerationWatch)
    while not (server.should_exit or generations.is_superseded or stop.wait(0.02)):
        with suppress(UnavailableError):
            if not ready.is_set() and server.started and health.why_tables_are_unready() is None:
                logger.info("ready")
                ready.set()
    if not generations.is_superseded:
        logger.info("stopping")
        stop.set()
    server.should_exit = True


def _announce(
    ready: threading.Event, stop: threading.Event, while_ready: AbstractContextManager[None]
) -> None:
    while not stop.is_set():
        if ready.wait(0.1):
            with while_ready:
                stop.wait()
