import math

from evalog import tool


@tool
def cosine(first: list[float], second: list[float]) -> float:
    lengths = math.hypot(*first) * math.hypot(*second)
    if not lengths:
        raise ValueError("an embedding is all zeros, so it has no direction to compare")
    return math.fsum(a * b for a, b in zip(first, second, strict=True)) / lengths
