"""Ids for traces and spans."""

import os
import random

from opentelemetry.sdk.trace.id_generator import IdGenerator

_random = random.Random()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_random.seed)


class PrivateIds(IdGenerator):
    """Draws ids from a generator of its own.

    OpenTelemetry's default uses the `random` module's. That changes the numbers that an app draws, and an app that
    calls `random.seed` gets the same trace ids again.
    """

    def generate_span_id(self) -> int:
        return _random.getrandbits(64) or 1

    def generate_trace_id(self) -> int:
        return _random.getrandbits(128) or 1

    def is_trace_id_random(self) -> bool:
        return True
