"""Describes a flow from its files alone: nothing is written, and none of its code runs."""

from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath

from evalog.flows.graph import Node
from evalog.flows.loading.definition import Definition, parse_definition
from evalog.flows.loading.flow import FLOW_FILE
from evalog.flows.loading.validation import build_graph
from evalog.schemas.api.flows import ConnectionUse, FlowInput, FlowOutline
from evalog.schemas.errors import InvalidInputError
from evalog.user_code.plain import to_plain


def outline_of(files: Mapping[str, bytes]) -> FlowOutline:
    definition, problem = Definition(), None
    nodes: tuple[Node, ...] = ()
    outputs: list[str] = []
    try:
        definition = parse_definition(files[FLOW_FILE])
        graph = build_graph(definition, None, lambda path: PurePosixPath(path).as_posix() in files)
        nodes, outputs = graph.nodes, list(graph.outputs)
    except InvalidInputError as error:
        problem = str(error)
    inputs = [
        FlowInput(
            name=name,
            type=each.type,
            description=each.description or "",
            default=to_plain(each.default),
            optional=each.optional,
        )
        for name, each in definition.inputs.items()
    ]
    variants = [
        f"${{{node.name}.{variant}}}"
        for node in definition.nodes
        if node.use_variants and node.name in definition.node_variants
        for variant in definition.node_variants[node.name].variants
    ]
    connections = [use for node in nodes for use in _connections(node)]
    calls_model = any(node.calls_model for node in nodes)
    return FlowOutline(
        problem=problem,
        description=definition.description or "",
        inputs=inputs,
        outputs=outputs,
        variants=variants,
        connections=connections,
        calls_model=calls_model,
    )


def _connections(node: Node) -> Iterator[ConnectionUse]:
    if node.kind == "llm":
        yield ConnectionUse(node=node.name, input="connection", connection=node.connection or "")
    elif node.kind != "prompt":
        # Connections are guessed from the inputs' names, since reading the tool's annotations would run its code.
        for name, value in node.inputs.items():
            if name.lower().endswith(("connection", "conn")) and isinstance(value, str):
                yield ConnectionUse(node=node.name, input=name, connection=value)
