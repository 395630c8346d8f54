"""The process behind listener.py. It runs in the folder that has its config.xml, until SIGINT or SIGTERM."""

import os
import signal
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import urllib3

_STOP_SIGNALS = {signal.SIGINT, signal.SIGTERM}
# The listener is open for as long as the second statement runs, and that statement never ends by itself.
_SERVE = """SYSTEM START LISTEN HTTP;
    SELECT sleepEachRow(0.2) FROM system.numbers SETTINGS max_block_size = 1 FORMAT Null"""


def _stop_on_signal(port: str, stopping: threading.Event) -> None:
    """Cancels the endless statement, after which ClickHouse shuts down in its usual way.

    As a server does, it waits five seconds for clients that are still connected, and then exits without them.
    """
    signal.sigwait(_STOP_SIGNALS)
    stopping.set()
    login = {"X-ClickHouse-User": "admin", "X-ClickHouse-Key": os.environ["CLICKHOUSE_ADMIN_PASSWORD"]}
    # The signal may come before the listener is open or the statement has begun.
    while True:
        with suppress(urllib3.exceptions.HTTPError):
            body = "KILL QUERY WHERE user = 'default'"
            urllib3.request("POST", f"http://127.0.0.1:{port}", body=body, headers=login, retries=False)
        time.sleep(0.5)


def main(port: str) -> None:
    # Threads inherit the mask, so the signals are blocked before ClickHouse starts any.
    signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)
    # chdb.connect() and chdb.query() refuse SYSTEM START LISTEN.
    from chdb import _chdb

    stopping = threading.Event()
    threading.Thread(target=_stop_on_signal, args=(port, stopping), daemon=True).start()
    # With a relative path, inserts into tables that fsync their folders fail.
    result = _chdb.query(_SERVE, "TabSeparated", path=str(Path("tables").resolve()))
    if not stopping.is_set():
        raise SystemExit(result.error_message() or "ClickHouse stopped by itself")


if __name__ == "__main__":
    main(sys.argv[1])
