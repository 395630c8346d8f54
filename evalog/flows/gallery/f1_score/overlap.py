import re
import string
from collections import Counter

from evalog import tool

NO_PUNCTUATION = str.maketrans("", "", string.punctuation)


def count_words(text: str) -> Counter[str]:
    return Counter(re.sub(r"\b(?:an?|the)\b", " ", text.lower().translate(NO_PUNCTUATION)).split())


@tool
def overlap(answer: str, ground_truth: str) -> float:
    given, wanted = count_words(answer), count_words(ground_truth)
    shared = (given & wanted).total()
    return 2 * shared / (given.total() + wanted.total()) if shared else 0.0
