"""What every kind of node has in common once it is loaded."""

from collections.abc import Mapping
from typing import Any

from evalog.flows.graph import Node, Reference
from evalog.models.connections import Connection


class LoadedNode:
    """A node that is ready to be called once it has its connections."""

    def __init__(self, node: Node) -> None:
        self.node = node
        self.references = {name: each for name, each in node.inputs.items() if isinstance(each, Reference)}
        self.literals = {name: each for name, each in node.inputs.items() if name not in self.references}
        # Inputs that are left out, rather than given None, when their node was bypassed.
        self.defaulted: set[str] = set()
        # Maps each input that takes a connection to the name of that connection.
        self.connection_names: dict[str, str] = {}

    def connect(self, connections: Mapping[str, Connection]) -> None:
        self.literals |= {key: connections[name] for key, name in self.connection_names.items()}

    def call(self, arguments: dict[str, Any]) -> Any:
        raise NotImplementedError
