from evalog import SkipRow, tool


@tool
def has_truth(expected_facts: list[str] | None, expected_response: str | None) -> bool:
    if not expected_facts and not expected_response:
        raise SkipRow("the record has no expected_facts or expected_response")
    return True
