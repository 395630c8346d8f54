"""Moves the clock of each Python process that has this folder in its PYTHONPATH by CLOCK_SHIFT_SECONDS."""

import os
import time

_shift_ns = int(os.environ["CLOCK_SHIFT_SECONDS"]) * 10**9
_real_time_ns = time.time_ns

time.time_ns = lambda: _real_time_ns() + _shift_ns
time.time = lambda: time.time_ns() / 1e9
