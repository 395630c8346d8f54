"""A scoring rule's flow, warm in worker processes, judging redacted traces."""

import os
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from evalog.evaluation.roles import is_judged
from evalog.evaluation.scores import RATIONALE_OUTPUTS
from evalog.flows.execution.pool import FlowPool
from evalog.flows.loading.flow import Flow, restore_flow
from evalog.flows.loading.graph import reference_text
from evalog.flows.loading.snapshot import FlowSnapshot
from evalog.formats.traces.to_records.references import UnmappableTrace, parse_reference, resolve
from evalog.models.connections import ConnectionLookup
from evalog.schemas.api.scoring import ScoringSettings
from evalog.schemas.errors import InvalidInputError
from evalog.schemas.lines import LineResult
from evalog.schemas.traces import Trace
from evalog.schemas.values import JsonObject
from evalog.server.datasets.trace_records import redactor_for
from evalog.user_code.coercion import coerce


def score_names(flow: Flow) -> list[str]:
    """The outputs that state a direction or, if none does, all that may turn out to be numbers."""
    return list(flow.directions) or [name for name in flow.graph.outputs if name not in RATIONALE_OUTPUTS]


def _full_mapping(flow: Flow, given: JsonObject) -> JsonObject:
    inputs = flow.definition.inputs
    if unknown := sorted(given.keys() - inputs.keys()):
        raise InvalidInputError(
            f"the mapping names {unknown[0]!r}, but the flow's inputs are {', '.join(inputs)}"
        )
    mapping = dict(given)
    for name, declared in inputs.items():
        if name in given:
            if reference_text(given[name]) is None:
                coerce(given[name], declared.type, name)
            else:
                parse_reference(given[name])
        elif declared.default is not None and not is_judged(name):
            # Written out, so that the rule shows what every trace is judged with.
            mapping[name] = declared.default
        else:
            try:
                parse_reference(reference := f"${{trace.{name}}}")
                mapping[name] = reference
            except InvalidInputError:
                if not declared.optional:
                    raise InvalidInputError(
                        f"the flow's input {name!r} is not mapped; give it a value such as ${{trace.answer}}"
                    ) from None
    if not any(map(reference_text, mapping.values())):
        raise InvalidInputError(
            "no input of the flow reads the trace; map one to a value such as ${trace.answer}"
        )
    return mapping


class RuleScorer:
    """Starts its workers at once, and raises if the flow or the mapping cannot work. Safe from many threads."""

    def __init__(
        self, settings: ScoringSettings, snapshot: FlowSnapshot, connections: ConnectionLookup
    ) -> None:
        self._redactor = redactor_for(tuple(settings.redact_patterns))
        with ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="evalog-rule-"))) / "flow"
            flow = restore_flow(snapshot, folder, settings.variant)
            self.flow = flow.with_connection(settings.connection, settings.model)
            self.column_mapping = _full_mapping(self.flow, settings.column_mapping)
            # Calls to a model only wait, so they can share a process.
            workers = 1 if flow.calls_model else None
            self._pool = stack.enter_context(
                FlowPool(
                    self.flow,
                    connections=connections,
                    # The server's own settings may hold its token, its key or a database's password.
                    environment={name: "" for name in os.environ if name.startswith("EVALOG_")},
                    concurrency=settings.concurrency,
                    workers=workers,
                    timeout=settings.timeout,
                    # What a flow prints may quote a trace, so it stays out of the server's log.
                    quiet=True,
                )
            )
            self._resources = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._resources.close()

    def judge(self, trace: Trace) -> LineResult:
        """Raises UnmappableTrace, having called nothing, if the trace lacks an input."""
        redacted = self._redactor.trace(trace)
        # An optional input that the trace lacks is None, and never a placeholder.
        inputs: JsonObject = dict.fromkeys(self.flow.definition.inputs)
        for name, value in self.column_mapping.items():
            try:
                inputs[name] = value if reference_text(value) is None else resolve(value, redacted)
            except UnmappableTrace:
                if not self.flow.definition.inputs[name].optional:
                    raise
        line = self._pool.run_line(inputs)
        if directions := self.flow.directions:
            line.scores = {name: value for name, value in line.scores.items() if name in directions}
        return line
