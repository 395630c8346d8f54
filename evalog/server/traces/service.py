"""Reading, judging and deleting traces, and the metrics made from them."""

import uuid
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Annotated

import msgspec

from evalog.projections.rollups.measures import BUILT_IN_METRICS
from evalog.projections.rollups.metrics import MetricQuery, query_metric
from evalog.projections.rollups.minutes import metric_names
from evalog.projections.rollups.unpriced import query_cost
from evalog.projections.storage.tables import TableSets
from evalog.projections.traces.field_names import field_names
from evalog.projections.traces.search import TraceQuery, TraceSearch, is_deleted
from evalog.projections.visibility import Visibility
from evalog.schemas.api.traces import MetricPoint, NewAssessment, TracePage
from evalog.schemas.errors import (
    InvalidInputError,
    NotFoundError,
    PermissionDeniedError,
    TooLargeError,
    UnavailableError,
)
from evalog.schemas.events.traces import TracesDeleted
from evalog.schemas.limits import MAX_RECORD_BYTES, MIB
from evalog.schemas.names import check_name, now_ms, parse_duration, parse_moment, to_datetime
from evalog.schemas.records import check_expectation, check_not_blank
from evalog.schemas.reviews import review_id
from evalog.schemas.traces import Annotation, Assessment, Trace, parse_trace_id
from evalog.schemas.values import encode_exactly
from evalog.server.access.caller import Caller
from evalog.server.access.rights import Rights
from evalog.server.datasets.catalog import visibility_of
from evalog.server.http.paging import page_token, read_token
from evalog.server.ingest.service import Ingest
from evalog.server.scoring.catalog import ScoringRuleCatalog
from evalog.server.wiring import Service
from evalog.streams.catalog.folding import Catalog
from evalog.streams.logs.base import TRACES
from evalog.streams.processors.running import VISIBLE_SECONDS, Processors
from evalog.streams.traces.assembly import load_traces

_LARGEST_NUMBER = 1e100
_MINUTE = timedelta(minutes=1)


def trace_query(
    filter: str | None = None,
    experiment: str | None = None,
    since: str | None = None,
    until: str | None = None,
) -> TraceQuery:
    return TraceQuery(
        filter=filter,
        experiment=experiment,
        since=parse_moment(since) if since else None,
        until=parse_moment(until) if until else None,
    )


@dataclass
class Traces(Service):
    _catalog: Catalog
    _processors: Processors
    _table_sets: TableSets
    _ingest: Ingest
    _rights: Rights

    def visibility(self) -> Visibility:
        return visibility_of(self._catalog.state, self._rights)

    def searcher(self) -> TraceSearch:
        scoring, visibility = self._catalog.current()[ScoringRuleCatalog], self.visibility()
        return TraceSearch(self._processors.readable(TRACES), scoring.score_names(visibility), visibility)

    def refuse_read_only(self, trace_ids: Sequence[str]) -> None:
        """Refuses at once to add to traces that the caller may read but not write. The processor would do so later.

        A trace that the caller may not even read passes here, so that the reply does not reveal it.
        """
        if self._rights.experiments_with("read") != self._rights.experiments_with("write"):
            with suppress(UnavailableError):
                for trace in self.get_many(trace_ids):
                    self._rights.require_experiment("write", trace.experiment)

    def get_many(self, trace_ids: Sequence[str]) -> list[Trace]:
        """The traces in the order that they were asked for, leaving out those that do not exist."""
        wanted = [parse_trace_id(trace_id) for trace_id in trace_ids]
        found = load_traces(self._processors.readable(TRACES), wanted, self.visibility())
        return [found[trace_id] for trace_id in wanted if trace_id in found]

    def get(self, trace_id: str) -> Trace:
        if found := self.get_many([trace_id]):
            return found[0]
        raise NotFoundError(f"there is no trace {trace_id}")

    def page(self, query: TraceQuery, sort: str, page: str | None, limit: int) -> TracePage:
        after = read_token(page, tuple[int, Annotated[int, msgspec.Meta(le=0)], str]) if page else None
        summaries, last = self.searcher().page(query, sort, after, limit)
        return TracePage(summaries, page_token(*last) if last else None)

    def assess(
        self, caller: Caller, trace_id: str, new: NewAssessment, *, wait_seconds: float = VISIBLE_SECONDS
    ) -> Assessment:
        """The trace need not have arrived yet. Once the log has the assessment, this waits for it to be readable."""
        if len(encode_exactly([new.value, new.rationale], "value")) > MAX_RECORD_BYTES:
            raise TooLargeError(
                f"the value and rationale are over the limit of {MAX_RECORD_BYTES // MIB} MiB"
            )
        if new.kind == "expectation":
            check_expectation(new.name, new.value)
            check_not_blank(new.name, new.value)
        if type(new.value) in (int, float) and abs(new.value) > _LARGEST_NUMBER:
            raise InvalidInputError(
                f"a number must be at most {_LARGEST_NUMBER:g} in size, or sums would overflow"
            )
        assessment = Assessment(
            assessment_id=new.assessment_id or f"a-{uuid.uuid4().hex}",
            trace_id=parse_trace_id(trace_id),
            kind=new.kind,
            name=check_name(new.name, "the name"),
            value=new.value,
            time=to_datetime(now_ms()),
            author=caller.actor.name,
            author_verified=caller.actor.verified,
            rationale=new.rationale,
            span_id=new.span_id,
        )
        self.refuse_read_only([trace_id])
        if new.kind == "review":
            offsets = self._append_review(caller, assessment)
        else:
            offsets = self._ingest.assessments([assessment])
        if not wait_seconds:
            return assessment
        with suppress(UnavailableError):
            self._processors.wait_until_visible(TRACES, offsets, wait_seconds)
            if is_deleted(self._table_sets.current, assessment.trace_id):
                raise NotFoundError(f"the trace {assessment.trace_id} has been deleted")
        return assessment

    def _append_review(self, caller: Caller, review: Assessment) -> dict[int, int]:
        if self._rights.ingest:
            raise PermissionDeniedError("an ingest token can send feedback, but a review is a person's")
        if review.value is None:
            raise InvalidInputError("a review needs a value; to take one back, remove it")
        review.assessment_id = review_id(review.trace_id, review.name, caller.actor)
        self._ingest.assessments([review])
        # The reviewer's earlier review had the same id, and may have been removed.
        restored = Annotation(assessments={review.assessment_id: {}})
        return self._ingest.annotations({review.trace_id: restored}, caller.actor)

    def remove_assessment(self, caller: Caller, trace_id: str, assessment_id: str) -> None:
        """It needs write on the trace's experiment, or manage to remove someone else's review."""
        trace = self.get(trace_id)
        self._rights.require_experiment("write", trace.experiment)
        found = next((each for each in trace.assessments if each.assessment_id == assessment_id), None)
        if found is None:
            raise NotFoundError(f"the trace {trace.trace_id} has no assessment {assessment_id[:255]!r}")
        if found.kind == "review" and assessment_id != review_id(trace.trace_id, found.name, caller.actor):
            self._rights.require_experiment("manage", trace.experiment)
        removal = Annotation(assessments={assessment_id: None})
        self.wait_until_visible(self._ingest.annotations({trace.trace_id: removal}, caller.actor))

    def delete(self, caller: Caller, trace_ids: Sequence[str]) -> None:
        if (managed := self._rights.experiments_with("manage")) is not None:
            if not managed:
                raise self._rights.refusal("manage on an experiment")
            traces = self.get_many(trace_ids)
            for trace in traces:
                self._rights.require_experiment("manage", trace.experiment)
            trace_ids = [trace.trace_id for trace in traces]
        by_partition: dict[int, list[str]] = defaultdict(list)
        for trace_id in map(parse_trace_id, trace_ids):
            by_partition[self._processors.topic(TRACES).partition_of(trace_id)].append(trace_id)
        events = ((at, TracesDeleted(caller.actor, ids, time=now_ms())) for at, ids in by_partition.items())
        self.wait_until_visible(self._ingest.append(events))

    def wait_until_visible(self, offsets: Mapping[int, int]) -> None:
        """Waits a while for the events to become readable. They are durable already, so giving up is no error."""
        with suppress(UnavailableError):
            self._processors.wait_until_visible(TRACES, offsets)

    def metric(
        self, metric: str, aggregate: str | None, every: str, group_by: str | None, traces: TraceQuery
    ) -> list[MetricPoint]:
        minutes, rest = divmod(parse_duration(every), _MINUTE)
        if rest or not minutes:
            raise InvalidInputError(
                f"metrics are kept by the minute, so every={every!r} must be whole minutes"
            )
        query = MetricQuery(
            metric=metric,
            aggregate=aggregate,
            every=minutes,
            group_by=group_by or None,
            traces=traces,
        )
        read = query_cost if metric == "cost" else query_metric
        return read(self._processors.readable(TRACES), self.searcher(), query)

    def field_names(self, experiment: str) -> dict[str, str]:
        self._rights.require_experiment("read", experiment)
        return field_names(self._processors.readable(TRACES), experiment, self.visibility())

    def metric_names(self) -> list[str]:
        return list(
            dict.fromkeys(
                [*BUILT_IN_METRICS, *metric_names(self._processors.readable(TRACES), self.visibility())]
            )
        )
