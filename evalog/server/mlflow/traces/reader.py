"""Reading traces for MLflow's client, with the tags and metadata that it has attached to them."""

import time
from dataclasses import dataclass
from functools import lru_cache

from evalog.projections.storage.clickhouse import Database
from evalog.projections.traces.mlflow_search import find_trace_ids
from evalog.projections.traces.parts import TracePart, stored_parts
from evalog.schemas.errors import NotFoundError
from evalog.schemas.traces import Annotation, parse_trace_id
from evalog.schemas.values import JsonObject
from evalog.server.experiments.service import Experiments
from evalog.server.mlflow.protocol import catch_up
from evalog.server.mlflow.traces.shapes import AnnotatedTrace, shown_info, shown_span
from evalog.server.traces.service import Traces
from evalog.server.wiring import Service
from evalog.streams.logs.base import TRACES
from evalog.streams.processors.running import Processors
from evalog.streams.traces.assembly import annotation_of, assemble, load_traces


@lru_cache(maxsize=1)
def _parts_of_one(tables: Database, trace_id: str, position: int, second: int) -> dict[str, list[TracePart]]:
    """The client reads a trace with two requests in a row, so the last answer is cached.

    `position` and `second` are only part of the cache's key, since new events or expiry can change the answer.
    """
    return stored_parts(tables, [trace_id])


@dataclass
class TraceReader(Service):
    """Each read first waits for the tables to catch up, since the client's writes wait only for the log."""

    _processors: Processors
    _traces: Traces
    _experiments: Experiments

    def find_ids(
        self,
        experiments: list[str] | None,
        filter: str,
        order: list[tuple[str, bool]],
        offset: int,
        limit: int,
    ) -> list[str]:
        catch_up(self._processors, TRACES)
        tables = self._processors.readable(TRACES)
        return find_trace_ids(tables, self._traces.visibility(), experiments, filter, order, offset, limit)

    def load(self, trace_ids: list[str]) -> list[AnnotatedTrace]:
        """The traces in the order that they were asked for, leaving out those that do not exist."""
        wanted = [parse_trace_id(each) for each in trace_ids]
        catch_up(self._processors, TRACES, wanted)
        tables = self._processors.readable(TRACES)
        if len(wanted) == 1:
            position = tables.checkpoints.position(
                TRACES, self._processors.topic(TRACES).partition_of(wanted[0])
            )
            parts = _parts_of_one(tables, wanted[0], position, int(time.monotonic()))
        else:
            parts = stored_parts(tables, wanted)
        found = {key: trace for key, each in parts.items() if (trace := assemble(each)) and trace.spans}
        annotations = {key: annotation_of(parts[key]) for key in found}
        visibility, gone = self._traces.visibility(), [key for key in wanted if key not in found]
        found = {
            trace.trace_id: trace for trace in visibility.visible_traces(tables, found.values())
        } | load_traces(tables, gone, visibility)
        return [
            AnnotatedTrace(found[key], annotations.get(key, Annotation())) for key in wanted if key in found
        ]

    def load_one(self, trace_id: str) -> AnnotatedTrace:
        try:
            [found] = self.load([trace_id])
        except ValueError:
            # `get_trace` tries any id that it is given, and expects this code for a malformed one too.
            raise NotFoundError(f"there is no trace {trace_id}") from None
        return found

    def info(self, annotated: AnnotatedTrace) -> JsonObject:
        return shown_info(annotated, self._experiments.id_of(annotated.trace.experiment))

    def whole(self, annotated: AnnotatedTrace) -> JsonObject:
        spans = [shown_span(span, annotated.trace) for span in annotated.trace.spans]
        return {"trace_info": self.info(annotated), "spans": spans}

    def assessment(self, trace_id: str, assessment_id: str) -> JsonObject:
        for each in self.info(self.load_one(trace_id))["assessments"]:
            if each["assessment_id"] == assessment_id:
                return dict(each)
        raise NotFoundError(f"the trace {trace_id} has no assessment {assessment_id}")
