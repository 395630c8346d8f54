from evalog import tool


@tool
def line_process(groundtruth: str, prediction: str) -> float:
    """Runs once for each line. Put your own measure here."""
    return float(groundtruth.strip().casefold() == prediction.strip().casefold())
