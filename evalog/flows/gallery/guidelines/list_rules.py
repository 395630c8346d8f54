from typing import Any

from evalog import SkipRow, tool


@tool
def list_rules(guidelines: Any) -> str:
    """Each rule as one item of a list, on one line so that no part of it reads as a chat role."""
    groups = guidelines if isinstance(guidelines, dict) else {"": guidelines}
    rules = [
        " ".join(f"- {f'({name})' if name else ''} {rule}".split())
        for name, group in groups.items()
        for rule in (group if isinstance(group, list) else [group])
        if rule
    ]
    if not rules:
        raise SkipRow("the record has no guidelines")
    return "\n".join(rules)
