"""The process's log: one JSON object a line, on standard error."""

import logging
import threading
import traceback
from typing import Any

from pythonjsonlogger.core import RESERVED_ATTRS
from pythonjsonlogger.json import JsonFormatter

# These libraries are silenced. They report every retry in an outage, which evalog reports once, and quote data.
_LIBRARIES = ("kafka", "aiokafka", "faust", "mode", "clickhouse_connect", "urllib3")


class Discreet(JsonFormatter):
    """An exception's message may quote a record or a secret, so only its type and its frames are shown."""

    def formatException(self, ei: Any) -> str:
        error, seen, parts = ei[1], set(), []
        while error is not None and id(error) not in seen:
            seen.add(id(error))
            frames = "".join(traceback.format_tb(error.__traceback__))
            parts.append(f"Traceback (most recent call last):\n{frames}{type(error).__qualname__}")
            error = error.__cause__ or error.__context__
        return "\nwhich led to\n".join(reversed(parts))


def _log_thread_failure(failure: threading.ExceptHookArgs) -> None:
    logging.getLogger(__name__).critical("a thread has ended", exc_info=failure.exc_value)


def configure_logging(level: str) -> None:
    """Only at `debug` are the messages of exceptions shown. The progress of a rebuild is shown at every level."""
    handler = logging.StreamHandler()
    handler.setFormatter(
        (JsonFormatter if level == "debug" else Discreet)(
            ["levelname", "name", "message"],
            rename_fields={"levelname": "level", "name": "logger", "exc_info": "exception"},
            reserved_attrs=[*RESERVED_ATTRS, "color_message"],
            timestamp="time",
        )
    )
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("evalog").setLevel(level.upper())
    logging.getLogger("evalog.progress").setLevel(logging.INFO)
    logging.captureWarnings(True)
    threading.excepthook = _log_thread_failure
    for library in _LIBRARIES:
        logging.getLogger(library).setLevel(logging.CRITICAL)
