"""A checked flow with its variants chosen, as plain values that the caller sends to its workers."""

import re
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from evalog.schemas.errors import InvalidInputError

EMBEDDING_TOOL = "promptflow.tools.embedding.embedding"

_REFERENCE = re.compile(r"\$\{([^{}]+)\}")
_STEP = re.compile(r"""\.([^.\[\]]+)|\[(-?\d+)\]|\['([^']*)'\]|\["([^"]*)"\]""")


def reference_text(value: Any) -> str | None:
    """Returns the text between the braces if the whole of `value` is one "${…}", and otherwise None."""
    match = _REFERENCE.fullmatch(value) if isinstance(value, str) else None
    return match[1].strip() if match else None


class Reference(NamedTuple):
    """Names a flow input or a node's output, and the path of keys and indexes to follow within it."""

    text: str
    is_input: bool
    name: str
    # Each step is a key or index, and whether it was written with a dot.
    steps: tuple[tuple[str | int, bool], ...] = ()

    def follow(self, value: Any) -> Any:
        for key, dotted in self.steps:
            try:
                value = getattr(value, str(key)) if dotted and not isinstance(value, Mapping) else value[key]
            except (LookupError, AttributeError, TypeError):
                raise LookupError(f"${{{self.text}}}: the {type(value).__name__} has no {key!r}") from None
        return value


def parse_value(value: Any) -> Any:
    """Returns a Reference if `value` is written as one, and otherwise the literal itself."""
    if (text := reference_text(value)) is None:
        return value
    name, _, rest = text.partition(".")
    if name in ("inputs", "flow"):
        return Reference(text, is_input=True, name=rest)
    path = rest.removeprefix("output")
    if _STEP.sub("", path) or (rest and path == rest):
        raise InvalidInputError(f"${{{text}}} is not a reference; write ${{{name}.output}} or a part of it")
    steps: list[tuple[str | int, bool]] = []
    for step in _STEP.finditer(path):
        key = step[step.lastindex or 0]
        steps.append((int(key) if step[2] else key, bool(step[1])))
    return Reference(text, is_input=False, name=name, steps=tuple(steps))


class Node(NamedTuple):
    name: str
    kind: Literal["python", "prompt", "llm", "custom_llm"]
    # A node has a file in the flow folder, or the dotted name of an installed tool. A custom_llm node has both.
    path: str | None
    tool: str | None
    # Each value is a Reference or a literal.
    inputs: dict[str, Any]
    aggregation: bool = False
    # The node runs only if the first of these, a Reference or a literal, equals the second.
    activate: tuple[Any, Any] | None = None
    connection: str | None = None
    api: str = "chat"

    @property
    def references(self) -> list[Reference]:
        values = [*self.inputs.values(), *(self.activate or ())[:1]]
        return [value for value in values if isinstance(value, Reference)]

    @property
    def calls_model(self) -> bool:
        return self.kind == "llm" or self.tool == EMBEDDING_TOOL


class Graph(NamedTuple):
    # Each node comes after those it refers to.
    nodes: tuple[Node, ...]
    # Each value is a Reference or a literal.
    outputs: dict[str, Any]

    @property
    def aggregates(self) -> bool:
        return any(node.aggregation for node in self.nodes)

    @property
    def carried(self) -> dict[str, Reference]:
        """The references that aggregation nodes read from each line, keyed by their text."""
        aggregating = {node.name for node in self.nodes if node.aggregation}
        return {
            reference.text: reference
            for node in self.nodes
            if node.aggregation
            for reference in node.references
            if reference.is_input or reference.name not in aggregating
        }
