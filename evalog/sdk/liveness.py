"""Tells a server that is working on a long request from one that has frozen, so that no call hangs."""

import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import urllib3
from urllib3.exceptions import HTTPError
from urllib3.util.wait import wait_for_read

# While a reply is awaited, the server is asked for its health this often. Any answer in time will do.
ASK_EVERY_SECONDS = 5
ANSWER_SECONDS = 10


def watch_replies(pool: urllib3.HTTPConnectionPool, health_path: str) -> None:
    """Makes a request of the pool fail if the server stops answering others while its reply is awaited."""

    def is_answering() -> bool:
        try:
            pool.urlopen("GET", health_path, redirect=False, timeout=urllib3.Timeout(total=ANSWER_SECONDS))
        except HTTPError as failure:
            # A server that is shutting down refuses new connections, but still finishes its requests.
            return isinstance(failure, urllib3.exceptions.NewConnectionError)
        return True

    class Watched(pool.ConnectionCls):  # type: ignore[misc,name-defined]
        def getresponse(self) -> Any:
            is_short = self.timeout is not None and self.timeout <= ASK_EVERY_SECONDS + ANSWER_SECONDS
            # Most replies come at once, and need no thread. Under TLS, what there is to read may not be the reply.
            if is_short or (type(self.sock) is socket.socket and wait_for_read(self.sock, 1)):
                return super().getresponse()
            replied = threading.Event()
            watching = (self.sock, replied, is_answering)
            with suppress(RuntimeError):  # No thread can start while Python exits.
                threading.Thread(target=_watch, args=watching, name="evalog-liveness", daemon=True).start()
            try:
                return super().getresponse()
            finally:
                replied.set()

    Watched.__name__ = pool.ConnectionCls.__name__  # Errors name the class.
    pool.ConnectionCls = Watched


def _watch(waiting: socket.socket, replied: threading.Event, is_answering: Callable[[], bool]) -> None:
    while not replied.wait(ASK_EVERY_SECONDS):
        if not is_answering() and not replied.is_set():
            with suppress(OSError):
                socket.socket.shutdown(waiting, socket.SHUT_RDWR)
            return
