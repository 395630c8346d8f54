"""What the name of a flow's input or output says about its part in an evaluation."""

import re

_GROUND_TRUTH = re.compile(
    r"^(expected|gold|baseline_answer)|(truths?|(^|_)(labels?|references?|targets?))$", re.IGNORECASE
)
_ANSWER = re.compile(r"^(predicted|actual)|(answer|prediction|response|completion)s?$", re.IGNORECASE)
_MATERIAL = re.compile(r"(question|query|context|documents|outputs?)$", re.IGNORECASE)


def is_ground_truth(name: str) -> bool:
    return bool(_GROUND_TRUTH.search(name))


def is_answer_or_truth(name: str) -> bool:
    return is_ground_truth(name) or bool(_ANSWER.search(name))


def is_case_content(name: str) -> bool:
    """Says whether an input holds the case itself, as a question or an answer does, and not a setting."""
    return is_answer_or_truth(name) or bool(_MATERIAL.search(name))
