"""Prompt and LLM nodes. This module is imported only for flows that have them, because Jinja is slow to load."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from evalog.flows.graph import Node
from evalog.flows.worker.loaded_node import LoadedNode
from evalog.models.connections import Connection
from evalog.models.messages import guard, unguard
from evalog.models.prompts import compile_template, template_variables
from evalog.schemas.errors import InvalidInputError


class _GuardedPrompt(str):
    """A prompt node's text. An LLM node reads `guarded`, in which role lines from flow inputs are disguised."""

    guarded: str


class PromptNode(LoadedNode):
    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self._source = Path(str(node.path)).read_text("utf-8-sig")
        self._template = compile_template(self._source)
        self._from_flow_inputs = {name for name, each in self.references.items() if each.is_input}

    def _guard(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """Returns only the arguments that hold role lines from flow inputs, with those lines disguised."""
        changed = {}
        for name, value in arguments.items():
            if isinstance(value, _GuardedPrompt):
                changed[name] = value.guarded
            elif name in self._from_flow_inputs and (guarded := guard(value)) != value:
                changed[name] = guarded
        return changed

    def call(self, arguments: dict[str, Any]) -> Any:
        text = self._template.render(arguments)
        if not (changed := self._guard(arguments)):
            return text
        prompt = _GuardedPrompt(text)
        prompt.guarded = self._template.render(arguments | changed)
        return prompt


class LlmNode(PromptNode):
    def __init__(self, node: Node) -> None:
        from evalog.models import calls

        super().__init__(node)
        if not node.connection:
            raise InvalidInputError("an LLM node needs a connection")
        self._parameters = calls.PARAMETERS[node.api]
        if clashes := sorted(template_variables(self._source) & self._parameters.keys()):
            raise InvalidInputError(
                f"the template uses {clashes[0]!r}, which is the name of a model parameter"
            )
        calls.read_parameters(node.api, self.literals)
        self._calls = calls
        self.connection_names = {"connection": node.connection}

    def connect(self, connections: Mapping[str, Connection]) -> None:
        self._client = self._calls.client_for(connections[str(self.node.connection)])

    def call(self, arguments: dict[str, Any]) -> Any:
        prompt = self._template.render(arguments | self._guard(arguments))
        if self.node.api == "completion":
            return self._calls.send_completion(self._client, unguard(prompt), arguments)
        return self._calls.send_chat(self._client, prompt, arguments)
