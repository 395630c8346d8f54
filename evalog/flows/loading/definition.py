"""The shape of flow.dag.yaml, and reading it."""

import re
from typing import Any, ClassVar, Literal, TypeVar

import msgspec
import yaml

from evalog.schemas.errors import InvalidInputError
from evalog.schemas.lines import Direction

Shape = TypeVar("Shape")


class InputDefinition(msgspec.Struct):
    type: str = "object"
    # None means that there is no default.
    default: Any = None
    description: str | None = None
    # An optional input is read from the column of its name where there is one, and is otherwise None.
    optional: bool = False


class OutputDefinition(msgspec.Struct):
    reference: Any
    type: str = "object"
    description: str | None = None
    direction: Direction | None = None


class Source(msgspec.Struct):
    type: Literal["code", "package", "package_with_prompt"] = "code"
    path: str | None = None
    tool: str | None = None


class Activate(msgspec.Struct):
    when: Any
    equals: Any = msgspec.field(name="is")


class NodeDefinition(msgspec.Struct):
    name: str = ""
    type: Literal["python", "prompt", "llm", "custom_llm"] = "python"
    source: Source = msgspec.field(default_factory=Source)
    inputs: dict[str, Any] = {}
    aggregation: bool = False
    activate: Activate | None = None
    use_variants: bool = False
    connection: str | None = None
    api: Literal["chat", "completion"] = "chat"


class Variant(msgspec.Struct):
    node: NodeDefinition


class NodeVariants(msgspec.Struct):
    default_variant_id: str
    variants: dict[str, Variant]


class Definition(msgspec.Struct):
    description: str | None = None
    inputs: dict[str, InputDefinition] = {}
    outputs: dict[str, OutputDefinition] = {}
    nodes: list[NodeDefinition] = []
    node_variants: dict[str, NodeVariants] = {}
    additional_includes: list[str] = []
    environment_variables: dict[str, Any] = {}


class _Loader(yaml.SafeLoader):
    """Reads scalars as YAML 1.2 does, like prompt flow: `yes`, `no` and `12:30` are text, `1e-3` a number."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]


for _tag, _pattern in {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?[0-9]+|0x[0-9a-fA-F]+|0o[0-7]+",
    "float": r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?|[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)",
    "merge": r"<<",
}.items():
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"(?:{_pattern})$"), None)
_Loader.add_constructor(
    "tag:yaml.org,2002:int", lambda _, node: int(node.value, 0 if node.value[:2] in ("0x", "0o") else 10)
)


def read_yaml(content: bytes) -> Any:
    try:
        return yaml.load(content, _Loader)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise InvalidInputError(f"not valid YAML: {error}") from None


def parse_definition(content: bytes) -> Definition:
    document = read_yaml(content)
    if not isinstance(document, dict):
        raise InvalidInputError("expected a mapping with inputs, outputs and nodes")
    if "entry" in document:
        raise InvalidInputError("flex flows are not supported")
    document = _without_blanks(document)
    if isinstance(document.get("nodes"), list):
        document["nodes"] = [_without_blanks(node) for node in document["nodes"]]
    # Each entry is checked on its own first, because msgspec's error would not name the faulty one.
    for section, shape in (("inputs", InputDefinition), ("outputs", OutputDefinition)):
        if isinstance(entries := document.get(section), dict):
            for name, entry in entries.items():
                _convert(entry, shape, f"{section}.{name}: ")
    return _convert(document, Definition)


def _without_blanks(mapping: Any) -> Any:
    """Drops empty sections, which editors write as null, "", [] or {}."""
    if not isinstance(mapping, dict):
        return mapping
    return {key: value for key, value in mapping.items() if value not in (None, "", [], {})}


def _convert(value: Any, shape: type[Shape], where: str = "") -> Shape:
    try:
        return msgspec.convert(value, shape, strict=False)
    except msgspec.ValidationError as error:
        raise InvalidInputError(where + str(error).replace("`$.", "`")) from None
