"""The inputs of the benchmarks, and their clock. Peers' environments import this, so it uses no package."""

import random
import time

_CHANCE = random.Random(1)
# Made-up words in about the proportions of real ones, so that the text compresses as prose does.
_WORDS = ["".join(_CHANCE.choices("etaoinshrdlucmfwypvbgk", k=_CHANCE.randint(2, 9))) for _ in range(5000)]
_PROSE = " ".join(_CHANCE.choices(_WORDS, [1 / rank for rank in range(1, 5001)], k=2_000_000))


def prose(length):
    start = _CHANCE.randrange(len(_PROSE) - length)
    return _PROSE[start : start + length]


def records(first, count, size=600):
    """Records of `size` bytes as JSON."""
    for number in range(first, first + count):
        yield {
            "inputs": {"question": f"{number:08d} {prose(110)}", "context": prose(size - 350)},
            "expectations": {"expected_response": prose(115)},
            "tags": {"split": "test"},
        }


def seconds(step, *arguments):
    started = time.perf_counter()
    step(*arguments)
    return time.perf_counter() - started
