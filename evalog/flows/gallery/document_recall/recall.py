from typing import Any

from evalog import SkipRow, tool


def uris(documents: list[Any]) -> set[str]:
    found = [each.get("doc_uri") or each.get("id") if isinstance(each, dict) else each for each in documents]
    named = {str(uri) for uri in found if uri is not None}
    if documents and not named:
        raise ValueError("the documents have no doc_uri or id to match by")
    return named


@tool
def recall(retrieved: list[Any], expected: list[Any]) -> float:
    if not (wanted := uris(expected)):
        raise SkipRow("the record expects no documents")
    return len(wanted & uris(retrieved)) / len(wanted)
