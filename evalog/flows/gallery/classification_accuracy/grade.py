from evalog import tool


@tool
def grade(groundtruth: str, prediction: str) -> dict[str, str | int]:
    right = groundtruth.lower() == prediction.lower()
    return {"grade": "Correct" if right else "Incorrect", "score": int(right)}
