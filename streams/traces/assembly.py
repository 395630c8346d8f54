"""Putting traces together from their parts, the rows of `trace_parts`."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

import msgspec

from evalog.formats.traces.conventions.mlflow import apply_metadata
from evalog.formats.traces.costs.totals import SpanPrices
from evalog.formats.traces.summary import summarize
from evalog.projections.datasets.copies import copy_sizes, trace_copies
from evalog.projections.filters.sql import IDS_PER_QUERY
from evalog.projections.storage.clickhouse import Database
from evalog.projections.traces.parts import BYTES_AT_ONCE, TracePart, stored_parts, stored_sizes
from evalog.projections.visibility import EVERYTHING, Visibility
from evalog.schemas.prices import Price
from evalog.schemas.sequences import batches, sized_batches
from evalog.schemas.traces import Annotation, Assessment, LogRecord, Span, Trace
from evalog.schemas.values import loads
from evalog.streams.traces.senders import admitted

_TRACES_AT_ONCE = 500

# The same few resources, scopes and price lists come with nearly every span.
_shared_object = lru_cache(maxsize=256)(loads)
_prices = lru_cache(maxsize=256)(msgspec.json.Decoder(list[Price] | dict[str, Price]).decode)


def _span(part: TracePart) -> Span:
    span = Span(
        trace_id=part.trace_id,
        span_id=part.span_id,
        parent_span_id=part.parent_span_id,
        name=part.name,
        start_ns=part.start_ns,
        end_ns=part.end_ns,
        attributes=loads(part.attributes),
        kind=part.span_kind,
        flags=part.flags,
        status_code=part.status_code,
        status_message=part.status_message,
        resource=_shared_object(part.resource),
        scope=_shared_object(part.scope),
    )
    return msgspec.structs.replace(span, **loads(part.details)) if part.details else span


def _span_prices(spans: Iterable[TracePart]) -> SpanPrices:
    found: dict[str, Price | dict[str, Price]] = {}
    # The spans that came with prices by model share them, and a model keeps the first price that it came with.
    by_model: dict[str, Price] = {}
    for part in spans:
        if not part.prices:
            continue
        if isinstance(prices := _prices(part.prices), list):
            found[part.span_id] = prices[0]
        else:
            by_model.update(prices | by_model)
            found[part.span_id] = by_model
    return found


def annotation_of(parts: list[TracePart]) -> Annotation:
    """Merges a trace's annotations into one. `parts` must be in log order, so that later ones win."""
    whole = Annotation()
    for part in admitted(parts):
        if part.kind == "annotation":
            whole.add(msgspec.json.decode(part.details, type=Annotation))
    return whole


def assemble(parts: list[TracePart]) -> Trace | None:
    """Builds a trace from its parts, which must be in log order. Returns None if the trace has been deleted."""
    spans: dict[str, TracePart] = {}
    logs: list[LogRecord] = []
    assessments: dict[str, Assessment] = {}
    annotated = False
    for part in (kept := admitted(parts)):
        if part.kind == "span":
            spans.setdefault(part.span_id, part)
        elif part.kind == "log":
            logs.append(msgspec.json.decode(part.details, type=LogRecord))
        elif part.kind == "assessment":
            assessment = msgspec.json.decode(part.details, type=Assessment)
            assessments[assessment.assessment_id] = assessment
        elif part.kind == "annotation":
            annotated = True
        else:
            return None
    prices = _span_prices(spans.values())
    trace = summarize(parts[0].trace_id, [_span(part) for part in spans.values()], logs, prices)
    trace.refused_parts = len(parts) - len(kept)
    if spans:
        trace.experiment = (spans.get(trace.root_span_id or "") or next(iter(spans.values()))).experiment
    if assessments:
        trace.assessments = [*trace.assessments, *assessments.values()]
    if annotated:
        annotation = annotation_of(parts)
        apply_metadata(trace, annotation.metadata)
        trace.assessments = annotation.without_removed(trace.assessments)
    return trace


def load_traces(
    database: Database, trace_ids: Sequence[str], visibility: Visibility = EVERYTHING
) -> dict[str, Trace]:
    """Loads the visible traces that have spans, by id.

    If a trace has expired or been deleted but a dataset keeps a copy of it, the copy is returned instead,
    together with any assessments that have arrived since.
    """
    stored = stored_parts(database, trace_ids)
    found = {key: trace for key, parts in stored.items() if (trace := assemble(parts)) and trace.spans}
    for some in batches([trace_id for trace_id in trace_ids if trace_id not in found], IDS_PER_QUERY):
        for trace_id, copy in trace_copies(database, some, visibility).items():
            since = admitted(stored.get(trace_id, []), [copy.experiment])
            later = assemble(since) if since else None
            by_id = {
                each.assessment_id: each
                for each in (*copy.assessments, *(later.assessments if later else ()))
            }
            assessments = annotation_of(since).without_removed(by_id.values())
            found[trace_id] = msgspec.structs.replace(copy, assessments=assessments)
    return {trace.trace_id: trace for trace in visibility.visible_traces(database, found.values())}


def trace_batches(database: Database, trace_ids: Sequence[str]) -> Iterator[list[str]]:
    """Splits the ids, in their order, so that the memory that `load_traces` needs does not grow with their number."""
    if len(trace_ids) == 1:
        yield list(trace_ids)
        return
    for some in batches(trace_ids, _TRACES_AT_ONCE):
        sizes, copied = dict.fromkeys(some, 0), set(some)
        for trace_id, size, is_readable in stored_sizes(database, some):
            sizes[trace_id] = size
            if is_readable:
                copied.remove(trace_id)
        for trace_id, size in copy_sizes(database, copied, EVERYTHING).items():
            sizes[trace_id] += size
        yield from sized_batches(some, sizes.__getitem__, BYTES_AT_ONCE, _TRACES_AT_ONCE)
