"""Runs a flow's nodes: for one line, or once over all lines."""

import copy
import math
import os
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping
from typing import Any

from evalog.flows.graph import Graph, Node, Reference
from evalog.flows.tools import Metric, SkipRow, collecting_metrics
from evalog.flows.worker import carrying
from evalog.flows.worker.loaded_node import LoadedNode
from evalog.flows.worker.protocol import LineReply
from evalog.flows.worker.python_nodes import PythonNode
from evalog.models.connections import Connection
from evalog.schemas.errors import EvalogError
from evalog.user_code.awaiting import resolve
from evalog.user_code.plain import as_number, describe_error, named_parts, to_plain


class FlowError(Exception):
    """An error whose message says what went wrong and where in the flow, ready to show to a user."""

    def __init__(self, where: str, error: BaseException) -> None:
        cause = to_plain(str(error)) if isinstance(error, EvalogError) else describe_error(error)
        super().__init__(f"{where}: {cause}{_place_in_flow(error)}")


def _place_in_flow(error: BaseException) -> str:
    """Names the innermost line of the flow's own files that the error passed through."""
    place, frame = "", error.__traceback__
    while frame:
        file = os.path.relpath(frame.tb_frame.f_code.co_filename)
        if not file.startswith(("..", "<")) and "site-packages" not in file:
            place = f" ({file}, line {frame.tb_lineno})"
        frame = frame.tb_next
    return place


class _Scope:
    """The values that references read, during one line or during aggregation."""

    def __init__(self, inputs: dict[str, Any], lists: dict[str, list[Any]]) -> None:
        self.inputs = inputs
        # During aggregation, the values from all lines for each reference, keyed by its text.
        self.lists = lists
        self.outputs: dict[str, Any] = {}
        self.bypassed: set[str] = set()

    def is_bypassed(self, value: Any) -> bool:
        return isinstance(value, Reference) and not value.is_input and value.name in self.bypassed

    def read(self, value: Any) -> Any:
        if not isinstance(value, Reference):
            return value
        if value.text in self.lists:
            return list(self.lists[value.text])
        return value.follow(self.inputs[value.name] if value.is_input else self.outputs.get(value.name))

    def read_whole(self, value: Any) -> Any:
        """Reads a value as `read` does, and joins a stream of pieces into one text."""
        found = self.read(value)
        if isinstance(found, AsyncIterator):
            found = resolve(_join(found))
        elif isinstance(found, Iterator):
            found = "".join(map(str, found))
        else:
            return found
        if not value.steps:
            self.outputs[value.name] = found
        return found

    def run(self, loaded: LoadedNode) -> None:
        try:
            if self._bypasses(loaded):
                self.bypassed.add(loaded.node.name)
                return
            # A tool may change a list that it is given, and the next line must not see that.
            arguments = {
                name: copy.deepcopy(value) if isinstance(value, list | dict) else value
                for name, value in loaded.literals.items()
            }
            for name, reference in loaded.references.items():
                if not self.is_bypassed(reference):
                    arguments[name] = self.read(reference)
                elif name not in loaded.defaulted:
                    arguments[name] = None
            self.outputs[loaded.node.name] = resolve(loaded.call(arguments))
        except SkipRow:
            raise
        except BaseException as error:
            raise FlowError(f"node {loaded.node.name!r}", error) from None

    def _bypasses(self, loaded: LoadedNode) -> bool:
        if loaded.node.activate:
            when, expected = loaded.node.activate
            return self.is_bypassed(when) or not self.read(when) == expected  # noqa: SIM201
        if not self.bypassed:
            return False
        upstream = [each for each in loaded.references.values() if not each.is_input]
        return bool(upstream) and all(map(self.is_bypassed, upstream))


async def _join(pieces: AsyncIterator[Any]) -> str:
    return "".join([str(piece) async for piece in pieces])


def _nans(name: str, value: Any) -> list[str]:
    """Names the values in an output that would be scores if they were not NaN or infinite."""
    numbers = ((key, as_number(part)) for key, part in named_parts(name, value).items())
    return [
        to_plain(key) for key, number in numbers if isinstance(number, float) and not math.isfinite(number)
    ]


def _load(node: Node) -> LoadedNode:
    try:
        if node.kind in ("python", "custom_llm"):
            return PythonNode(node)
        from evalog.flows.worker.prompt_nodes import LlmNode, PromptNode

        return LlmNode(node) if node.kind == "llm" else PromptNode(node)
    except BaseException as error:
        raise FlowError(f"node {node.name!r}", error) from None


class Executor:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._carried = graph.carried
        self._nodes = [_load(node) for node in graph.nodes]

    @property
    def connection_names(self) -> list[str]:
        return sorted({name for loaded in self._nodes for name in loaded.connection_names.values()})

    def connect(self, connections: Mapping[str, Connection]) -> None:
        for loaded in self._nodes:
            try:
                loaded.connect(connections)
            except BaseException as error:
                raise FlowError(f"node {loaded.node.name!r}", error) from None

    def run_line(self, inputs: dict[str, Any]) -> LineReply:
        scope = _Scope(inputs, lists={})
        carried = {
            text: copy.deepcopy(inputs[each.name]) for text, each in self._carried.items() if each.is_input
        }
        where = "the flow"
        try:
            for loaded in self._nodes:
                if not loaded.node.aggregation:
                    scope.run(loaded)
            outputs = {}
            nans: list[str] = []
            for name, value in self._graph.outputs.items():
                where = f"output {name!r}"
                found = scope.read_whole(value)
                outputs[name] = to_plain(found, strict=True)
                nans += _nans(name, found)
            where = "the input of an aggregation node"
            for text, reference in self._carried.items():
                if not reference.is_input:
                    carried[text] = None if scope.is_bypassed(reference) else scope.read_whole(reference)
            return LineReply(
                "completed",
                outputs=outputs,
                bypassed=tuple(sorted(scope.bypassed)),
                carried=carrying.pack(carried),
                nans=tuple(nans),
            )
        except SkipRow as skip:
            return LineReply("skipped", error=to_plain(str(skip)))
        except BaseException as error:
            failure = error if isinstance(error, FlowError) else FlowError(where, error)
            return LineReply("failed", error=str(failure), bypassed=tuple(sorted(scope.bypassed)))

    def aggregate(self, lines: Iterable[dict[str, Any] | bytes]) -> tuple[list[Metric], str | None]:
        """Returns the metrics that were logged, and the error that stopped aggregation if one did."""
        metrics: list[Metric] = []
        scope = _Scope(inputs={}, lists={text: [] for text in self._carried})
        try:
            for values in map(carrying.unpack, lines):
                for text, column in scope.lists.items():
                    column.append(values[text])
            with collecting_metrics(metrics):
                for loaded in self._nodes:
                    if loaded.node.aggregation:
                        scope.run(loaded)
        except BaseException as error:
            return metrics, str(error) if isinstance(error, FlowError) else describe_error(error)
        return metrics, None
