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
from evalog.server.alerts.reactors import alerting
from evalog.server.http.app import create_app
from evalog.server.http.gate import Capacity, gated
from evalog.server.http.listening import Listening, address, is_loopback
from evalog.server.operations.log_lines import configure_logging
from evalog.server.operations.metrics import measured
from evalog.server.scoring.reactor import scoring_online
from evalog.server.wiring import Services
from evalog.streams.installation import Installation, Locations

WhileReady = Callable[[str], AbstractContextManager[None]]

_STOP_SECONDS = 15
_RETRY_SECONDS = 1

logger = logging.getLogger(__name__)


class _Server(uvicorn.Server):
    """uvicorn waits for open responses before it stops, so those that never end are told to."""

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
    api: bool = True,
) -> None:
    """`while_ready(url)` is open from when reads and writes work until the stop.

    A worker is a server without the `api`.
    """
    host, port = listening.host, listening.port
    if api and not (is_loopback(host) or listening.tls):
        logger.warning("without --tls-certificate, tokens and data travel in clear unless a proxy adds TLS")
    stop, ready = threading.Event(), threading.Event()
    with ExitStack() as stack:
        listeners: list[socket.socket] = []
        announcer = None
        for installation in _installations(locations, stop, stack):
            if announcer is None:
                if port is not None:
                    # It stays open from one generation to the next, so that clients wait rather than fail.
                    listeners.append(stack.enter_context(_listen(host, port, "--port")))
                url = "".join(listening.url(each.getsockname()[1]) for each in listeners)
                announcer = threading.Thread(
                    target=_announce, args=(ready, stop, while_ready(url)), daemon=True
                )
                announcer.start()
            _serve_generation(installation, listeners, listening, api, stop, ready)
            if stop.is_set():
                announcer.join(_STOP_SECONDS)
    logger.info("stopped")


def _installations(locations: Locations, stop: threading.Event, stack: ExitStack) -> Iterator[Installation]:
    """One for each generation of the log, until a signal sets `stop`. `stack` closes the last after an error."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    generation = stack.enter_context(ExitStack())
    while installation := _opened(locations, stop):
        yield generation.enter_context(installation)
        generation.close()


def _opened(locations: Locations, stop: threading.Event) -> Installation | None:
    """Waits through an outage of the log, which may well be starting at the same time. None once stopped."""
    reported = None
    while not stop.is_set():
        try:
            return Installation(locations)
        except UnavailableError as error:
            if str(error) != reported:
                logger.warning("waiting to start: %s", reported := str(error))
        stop.wait(_RETRY_SECONDS)
    return None


def _serve_generation(
    installation: Installation,
    listeners: list[socket.socket],
    listening: Listening,
    api: bool,
    stop: threading.Event,
    ready: threading.Event,
) -> None:
    capacity, host, grpc_port, tls = Capacity(), listening.host, listening.grpc_port, listening.tls
    with ExitStack() as stack:
        services = Services(installation, listening.needs_login, tls.fingerprint() if tls else None)
        if grpc_port:
            from evalog.server.ingest.otlp_grpc import grpc_receiver

            # gRPC would report a port in use with several lines of its own.
            _listen(host, grpc_port, "--grpc-port").close()
        installation.start()
        stack.enter_context(scoring_online(installation, services.vault))
        stack.enter_context(alerting(installation, services.vault))
        if grpc_port:
            stack.enter_context(grpc_receiver(services, capacity, address(host, grpc_port), tls))
        app = measured(gated(create_app(services, api), capacity, listening.needs_login))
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
        server = _Server(config, services.live_dashboards.close)
        threading.Thread(target=_watch, args=(server, installation, stop, ready), daemon=True).start()
        gc.freeze()
        # uvicorn closes the socket that it is given, and raises a signal again when it is done.
        server.run([each.dup() for each in listeners])


def _watch(
    server: uvicorn.Server, installation: Installation, stop: threading.Event, ready: threading.Event
) -> None:
    while not (server.should_exit or stop.is_set() or installation.superseded.wait(0.02)):
        with suppress(UnavailableError):
            if not ready.is_set() and server.started and installation.why_unready() is None:
                logger.info("ready")
                ready.set()
    if not installation.superseded.is_set():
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
