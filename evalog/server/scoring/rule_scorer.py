"""Scores redacted traces with a scoring rule's flow, which stays loaded in worker processes."""

import os
import tempfile
import threading
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from evalog.evaluation.binding import Binder, Defaults, Field, Missing, Source
from evalog.evaluation.flow_lines import run_flow_line
from evalog.evaluation.loop import RunLoop
from evalog.evaluation.scores import RATIONALE_OUTPUTS, add_scorer_scores, flow_scores
from evalog.flows.execution.pool import FlowPool
from evalog.flows.loading.flow import Flow, restore_flow
from evalog.flows.loading.snapshot import FlowSnapshot
from evalog.formats.traces.to_records.references import UnmappableTrace, parse_reference, resolve
from evalog.models.connections import ConnectionLookup
from evalog.schemas.api.scoring import ScoringSettings
from evalog.schemas.errors import InvalidInputError
from evalog.schemas.events.traces import ScoringResult
from evalog.schemas.lines import LineResult
from evalog.schemas.traces import Trace
from evalog.schemas.values import JsonObject
from evalog.server.datasets.writing.trace_records import redactor_for


def score_names(flow: Flow) -> list[str]:
    """Returns the outputs that state a direction or, if none does, all that may turn out to be numbers."""
    return list(flow.directions) or [name for name in flow.graph.outputs if name not in RATIONALE_OUTPUTS]


class TraceFields(Source[Trace]):
    """The values of a trace that a rule's mapping can read, such as "${trace.answer}"."""

    defaults = Defaults.SETTINGS_FIRST

    def field_at(self, reference: str, input_name: str) -> Field[Trace]:
        parse_reference(reference)

        def read(trace: Trace) -> Any:
            try:
                return resolve(reference, trace)
            except UnmappableTrace as error:
                return Missing(str(error))

        return Field(read, reference)

    def field_named(self, input_name: str) -> Field[Trace] | None:
        try:
            return self.field_at(f"${{trace.{input_name}}}", input_name)
        except InvalidInputError:
            return None

    def explain_unmapped(self, input_name: str) -> str:
        return f"the flow's input {input_name!r} is not mapped; give it a value such as ${{trace.answer}}"


def _binder_for(flow: Flow, mapping: JsonObject) -> Binder[Trace]:
    # A run only warns of an unknown name, but a rule has nowhere to show a warning.
    if unknown := sorted(mapping.keys() - flow.definition.inputs.keys()):
        raise InvalidInputError(
            f"the mapping names {unknown[0]!r}, but the flow's inputs are {', '.join(flow.definition.inputs)}"
        )
    binder = Binder(flow, TraceFields(), mapping)
    if not binder.fields:
        raise InvalidInputError(
            "no input of the flow reads the trace; map one to a value such as ${trace.answer}"
        )
    return binder


class RuleScorer:
    """One rule's flow and mapping. It is safe to use from many threads.

    Building it starts the workers, and raises if the flow or the mapping cannot work.
    """

    def __init__(
        self, settings: ScoringSettings, snapshot: FlowSnapshot, connections: ConnectionLookup
    ) -> None:
        self.concurrency = settings.concurrency
        self._redactor = redactor_for(tuple(settings.redact_patterns))
        with ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="evalog-rule-"))) / "flow"
            flow = replace(restore_flow(snapshot, folder, settings.variant), name=settings.flow)
            self.flow = flow.with_connection(settings.connection, settings.model)
            self._binder = _binder_for(self.flow, settings.column_mapping)
            # Defaults are written out, so that the rule shows what every trace is scored with.
            self.column_mapping = self._binder.mapping | self._binder.defaults
            # Lines that call a model spend their time waiting, so they can share one process.
            workers = 1 if flow.calls_model else None
            self._pool = stack.enter_context(
                FlowPool(
                    self.flow,
                    connections=connections,
                    # The server's settings are blanked, since they may hold its token, its key or a password.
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

    def score(self, trace: Trace) -> LineResult:
        """Scores one trace. If the trace lacks an input, raises UnmappableTrace without calling the flow."""
        binding = self._binder.bind(self._redactor.trace(trace))
        if binding.verdict and binding.is_incomplete:
            raise UnmappableTrace(binding.verdict[1])
        line, _ = run_flow_line(self._pool, binding)
        if line.status == "completed":
            scores = flow_scores(line, self.flow.directions)
            line.scores, line.notes = {}, {}
            if note := add_scorer_scores(line, scores, giver="flow"):
                line.status, line.error = note.status, note.error
        return line


class RuleRun(RunLoop[Trace]):
    """Applies one rule to some traces. Each line has the id of its trace.

    `is_wanted` is asked just before a trace is scored, since the rule may have been paused while the trace
    waited for its turn. A trace that is no longer wanted gives no line.
    """

    def __init__(
        self,
        scorer: RuleScorer,
        traces: Iterable[Trace],
        *,
        is_wanted: Callable[[Trace], bool] = lambda trace: True,
        cancel: threading.Event | None = None,
    ) -> None:
        super().__init__(traces, concurrency=scorer.concurrency, cancel=cancel)
        self._scorer = scorer
        self._is_wanted = is_wanted
        self._unmappable: set[str] = set()

    def result_of(self, line: LineResult) -> ScoringResult:
        """Returns the count that a line belongs in. An unmappable trace is tried again when more of it arrives."""
        if line.trace_id in self._unmappable:
            return "unmappable"
        return "failed" if line.status == "failed" else "scored" if line.scores else "skipped"

    def _run_line(self, item: Trace) -> LineResult | None:
        if not self._is_wanted(item):
            return None
        try:
            line = self._scorer.score(item)
        except UnmappableTrace as error:
            self._unmappable.add(item.trace_id)
            line = LineResult(0, "skipped", error=str(error))
        line.trace_id = item.trace_id
        return line
