"""Names of the log's generations. Each erasure makes a new one, with topics and tables of its own."""

import secrets

FIRST_GENERATION = "0"
GENERATION_PATTERN = r"(?:0|\d+x[0-9a-f]{6})"


def generation_number(generation: str) -> int:
    return int(generation.partition("x")[0])


def generation_after(generation: str) -> str:
    """Each attempt gets its own name, so two processes that try at once share nothing."""
    return f"{generation_number(generation) + 1}x{secrets.token_hex(3)}"


def is_obsolete(generation: str, current: str) -> bool:
    """Whether it came before the current one, or was an attempt at it that failed."""
    return generation != current and generation_number(generation) <= generation_number(current)
