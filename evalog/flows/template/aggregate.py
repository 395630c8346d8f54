from evalog import log_metric, tool


@tool
def aggregate(scores: list[float]) -> None:
    """Runs once, with the score of every line that completed."""
    if scores:
        log_metric("accuracy", sum(scores) / len(scores))
