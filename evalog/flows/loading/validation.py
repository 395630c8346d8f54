"""Checks a definition and turns it into a graph, without running any of the flow's code."""

from collections.abc import Callable
from graphlib import CycleError, TopologicalSorter

import msgspec

from evalog.flows.graph import Graph, Node, Reference, parse_value, reference_text
from evalog.flows.loading.definition import Definition, NodeDefinition
from evalog.schemas.errors import InvalidInputError
from evalog.user_code.coercion import CONVERTERS


def build_graph(definition: Definition, variant: str | None, has_file: Callable[[str], bool]) -> Graph:
    _check_inputs(definition)
    nodes: dict[str, Node] = {}
    for written in _choose_variants(definition, variant):
        if not written.name:
            raise InvalidInputError("every node needs a name")
        if written.name in nodes:
            raise InvalidInputError(f"two nodes are named {written.name!r}")
        try:
            nodes[written.name] = _build_node(written, has_file)
        except InvalidInputError as error:
            raise InvalidInputError(f"node {written.name!r}: {error}") from None
    if not nodes and not definition.outputs:
        raise InvalidInputError("the flow has no nodes and no outputs")
    for node in nodes.values():
        for reference in node.references:
            _check_target(f"node {node.name!r}", reference, definition, nodes)
        _check_phases(node, nodes)
    outputs = {}
    for name, output in definition.outputs.items():
        value = parse_value(output.reference)
        if isinstance(value, Reference):
            _check_target(f"output {name!r}", value, definition, nodes)
            if not value.is_input and nodes[value.name].aggregation:
                continue
        outputs[name] = value
    return Graph(_in_order(nodes), outputs)


def _check_inputs(definition: Definition) -> None:
    for name, declared in definition.inputs.items():
        if declared.type not in CONVERTERS:
            raise InvalidInputError(
                f"input {name!r}: type {declared.type!r} is not supported; use {', '.join(CONVERTERS)}"
            )


def _choose_variants(definition: Definition, variant: str | None) -> list[NodeDefinition]:
    chosen = {}
    if variant:
        name, _, variant_id = (reference_text(variant) or variant).partition(".")
        if not any(node.name == name and node.use_variants for node in definition.nodes):
            raise InvalidInputError(f"variant {variant}: no node named {name!r} uses variants")
        chosen[name] = variant_id
    nodes = []
    for node in definition.nodes:
        if node.use_variants:
            if (options := definition.node_variants.get(node.name)) is None:
                raise InvalidInputError(
                    f"node {node.name!r} uses variants, but node_variants has none for it"
                )
            variant_id = chosen.get(node.name, options.default_variant_id)
            if variant_id not in options.variants:
                raise InvalidInputError(
                    f"node {node.name!r} has no variant {variant_id!r}; it has {', '.join(options.variants)}"
                )
            node = msgspec.structs.replace(options.variants[variant_id].node, name=node.name)
        nodes.append(node)
    return nodes


def _build_node(written: NodeDefinition, has_file: Callable[[str], bool]) -> Node:
    source = written.source
    needs_tool = written.type == "custom_llm" or (written.type == "python" and source.type != "code")
    needs_path = not (needs_tool and written.type == "python")
    path = (source.path or "").replace("\\", "/")
    if needs_tool and not source.tool:
        raise InvalidInputError("source.tool is missing")
    if needs_path and not path:
        raise InvalidInputError("source.path is missing")
    if needs_path and path.endswith(".prompty"):
        raise InvalidInputError(".prompty files are not supported")
    if needs_path and not has_file(path):
        raise InvalidInputError(f"there is no file {path!r} in the flow folder")
    if written.type == "prompt" and "template" in written.inputs:
        raise InvalidInputError("'template' is reserved, and cannot name an input of a prompt node")
    return Node(
        name=written.name,
        kind=written.type,
        path=path if needs_path else None,
        tool=source.tool if needs_tool else None,
        inputs={name: parse_value(value) for name, value in written.inputs.items()},
        aggregation=written.aggregation,
        activate=(parse_value(written.activate.when), written.activate.equals) if written.activate else None,
        connection=written.connection,
        api=written.api,
    )


def _check_target(where: str, reference: Reference, definition: Definition, nodes: dict[str, Node]) -> None:
    kind, known = ("input", list(definition.inputs)) if reference.is_input else ("node", list(nodes))
    if reference.name not in known:
        raise InvalidInputError(
            f"{where} refers to ${{{reference.text}}}, but the flow has no {kind} {reference.name!r}; "
            f"it has {', '.join(known) or 'none'}"
        )


def _check_phases(node: Node, nodes: dict[str, Node]) -> None:
    for reference in node.references:
        if not reference.is_input and nodes[reference.name].aggregation and not node.aggregation:
            raise InvalidInputError(
                f"node {node.name!r} runs for each line, so cannot use aggregation node {reference.name!r}"
            )
    when = node.activate[0] if node.aggregation and node.activate else None
    if isinstance(when, Reference) and not when.is_input and not nodes[when.name].aggregation:
        raise InvalidInputError(
            f"aggregation node {node.name!r} cannot be activated by {when.name!r}, which runs for each line"
        )


def _in_order(nodes: dict[str, Node]) -> tuple[Node, ...]:
    needs = {
        name: [each.name for each in node.references if not each.is_input] for name, node in nodes.items()
    }
    try:
        return tuple(nodes[name] for name in TopologicalSorter(needs).static_order())
    except CycleError as error:
        raise InvalidInputError(f"the nodes form a cycle: {' -> '.join(error.args[1])}") from None
