"""Appending spans, log records and scores. This needs the log only, so it works while ClickHouse is down."""

from collections import defaultdict
from collections.abc import Iterator

from evalog.schemas.errors import InvalidInputError
from evalog.schemas.events.base import Actor, Event
from evalog.schemas.events.traces import (
    AssessmentLogged,
    EncodedLog,
    EncodedSpan,
    LogsReceived,
    SpanGroup,
    SpansReceived,
    TraceAnnotated,
)
from evalog.schemas.limits import MAX_NAME_LENGTH
from evalog.schemas.names import DEFAULT_EXPERIMENT, now_ms
from evalog.schemas.reviews import REVIEW_PREFIX
from evalog.schemas.traces import Annotation, Assessment, LogRecord, Span
from evalog.schemas.values import JsonObject, dumps
from evalog.server.access.rights import Rights
from evalog.server.experiments.catalog import ensure_experiments
from evalog.server.operations.metrics import ACCEPTED_SPANS
from evalog.server.prices.catalog import PriceCatalog
from evalog.server.prices.stamping import stamp_prices
from evalog.server.wiring import Service
from evalog.streams.catalog.folding import Catalog
from evalog.streams.logs.base import TRACES
from evalog.streams.logs.topic import in_messages
from evalog.streams.processors.running import Processors

EXPERIMENT_ATTRIBUTE = "evalog.experiment"
_SPAN_OVERHEAD = 200

Placed = tuple[SpanGroup, EncodedSpan]


def _experiment_of(resource: JsonObject, implied: str | None) -> str:
    name = resource.get(EXPERIMENT_ATTRIBUTE) or implied or resource.get("service.name")
    if not isinstance(name, str) or not name.strip() or name.startswith("unknown_service"):
        return DEFAULT_EXPERIMENT
    return name.strip()[:MAX_NAME_LENGTH]


def _encoded(span: Span, price: int) -> EncodedSpan:
    rare = span.events or span.links or span.trace_state
    return EncodedSpan(
        trace_id=span.trace_id,
        span_id=span.span_id,
        parent_span_id=span.parent_span_id,
        name=span.name,
        start_ns=span.start_ns,
        end_ns=span.end_ns,
        kind=span.kind,
        flags=span.flags,
        status_code=span.status_code,
        status_message=span.status_message,
        attributes=dumps(span.attributes),
        details=dumps({"events": span.events, "links": span.links, "trace_state": span.trace_state})
        if rare
        else "",
        price=price,
    )


def _size(placed: Placed) -> int:
    return len(placed[1].attributes) + len(placed[1].details) + _SPAN_OVERHEAD


def _grouped(placed: list[Placed]) -> list[SpanGroup]:
    groups: dict[int, SpanGroup] = {}
    for origin, span in placed:
        if id(origin) not in groups:
            groups[id(origin)] = SpanGroup(
                experiment=origin.experiment, resource=origin.resource, scope=origin.scope, spans=[]
            )
        groups[id(origin)].spans.append(span)
    return list(groups.values())


class Ingest(Service):
    """Each method returns once the events are durable, with the last offset that each partition got."""

    def __init__(self, catalog: Catalog, processors: Processors, rights: Rights) -> None:
        self._catalog = catalog
        self._topic = processors.topic(TRACES)
        self._rights = rights

    def _sender_experiments(self) -> list[str] | None:
        if (experiments := self._rights.sends_to()) == []:
            raise self._rights.refusal("write on an experiment")
        return experiments

    def spans(self, spans: list[Span], experiment: str | None, actor: Actor) -> dict[int, int]:
        """Without an `experiment`, each span goes to the one that its resource or the caller's ingest token names."""
        sender = self._sender_experiments()
        implied = sender[0] if sender and len(self._rights.ingest) == 1 else None
        origins: dict[tuple[int, int], SpanGroup] = {}
        by_partition: dict[int, list[Placed]] = defaultdict(list)
        partitions = {
            trace_id: self._topic.partition_of(trace_id) for trace_id in {span.trace_id for span in spans}
        }
        time = now_ms()
        prices, positions = stamp_prices(spans, self._catalog.state[PriceCatalog], time)
        for span, price in zip(spans, positions, strict=True):
            # Spans that came together share these objects, so each is encoded once.
            shared = (id(span.resource), id(span.scope))
            if shared not in origins:
                name = experiment or _experiment_of(span.resource, implied)
                self._rights.require_sending(name)
                origins[shared] = SpanGroup(
                    experiment=name, resource=dumps(span.resource), scope=dumps(span.scope), spans=[]
                )
            by_partition[partitions[span.trace_id]].append((origins[shared], _encoded(span, price)))
        ensure_experiments(self._catalog, {origin.experiment for origin in origins.values()}, actor)
        offsets = self.append(
            (
                partition,
                SpansReceived({}, _grouped(some), span_prices=prices, sender_experiments=sender, time=time),
            )
            for partition, placed in by_partition.items()
            for some in in_messages(placed, _size)
        )
        ACCEPTED_SPANS.inc(len(spans))
        return offsets

    def logs(self, records: list[LogRecord]) -> dict[int, int]:
        sender = self._sender_experiments()
        by_partition: dict[int, list[EncodedLog]] = defaultdict(list)
        for record in records:
            by_partition[self._topic.partition_of(record.trace_id)].append(
                EncodedLog(record.trace_id, dumps(record))
            )
        return self.append(
            (partition, LogsReceived(some, sender_experiments=sender, time=now_ms()))
            for partition, encoded in by_partition.items()
            for some in in_messages(encoded, lambda log: len(log.record) + _SPAN_OVERHEAD)
        )

    def assessments(self, assessments: list[Assessment]) -> dict[int, int]:
        sender = self._sender_experiments()

        def logged(each: Assessment) -> AssessmentLogged:
            if each.kind != "review" and each.assessment_id.startswith(REVIEW_PREFIX):
                raise InvalidInputError("this id is that of a review, which only its reviewer can replace")
            return AssessmentLogged(
                trace_id=each.trace_id,
                assessment_id=each.assessment_id,
                kind=each.kind,
                name=each.name,
                value=dumps(each.value),
                actor=Actor(each.author, each.author_verified),
                rationale=each.rationale,
                span_id=each.span_id,
                sender_experiments=sender,
                time=now_ms(),
            )

        return self.append((self._topic.partition_of(each.trace_id), logged(each)) for each in assessments)

    def annotations(self, annotations: dict[str, Annotation], actor: Actor) -> dict[int, int]:
        """The keys of `annotations` are trace ids."""
        sender = self._sender_experiments()
        return self.append(
            (
                self._topic.partition_of(trace_id),
                TraceAnnotated(trace_id, actor, dumps(each), sender_experiments=sender, time=now_ms()),
            )
            for trace_id, each in annotations.items()
        )

    def append(self, events: Iterator[tuple[int, Event]]) -> dict[int, int]:
        placed = list(events)
        return dict(zip([partition for partition, _ in placed], self._topic.append_each(placed), strict=True))
