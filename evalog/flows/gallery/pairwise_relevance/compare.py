from typing import Any

from evalog import tool


@tool
def compare(answer: dict[str, Any], baseline: dict[str, Any]) -> dict[str, Any]:
    """A tie is not a win."""
    return {
        "win": int(answer["score"] > baseline["score"]),
        "reasoning": f"Answer: {answer['reasoning']}\nBaseline: {baseline['reasoning']}",
    }
