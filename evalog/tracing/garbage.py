"""Knows whether the current code was started by the garbage collector, on a Python where that matters.

Before 3.12 the collector can run in the middle of `ContextVar.set`, and Python crashes if what it finalizes sets a
variable too. Closing a traced generator would do just that.
"""

import functools
import gc
import sys
import threading
from operator import methodcaller


class _Collector(threading.local):
    is_running = False

    # Reading the name of a phase notes that phase. No Python code may run for this: a signal's handler could then run
    # inside the collector's callback, where what it raises is lost, a KeyboardInterrupt too.
    start = property(methodcaller("__setattr__", "is_running", True))
    stop = property(methodcaller("__setattr__", "is_running", False))


collector = _Collector()
if sys.version_info < (3, 12):
    gc.callbacks.append(functools.partial(getattr, collector))
