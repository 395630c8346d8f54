"""The processors of `traces` and `rollups`."""

import time
from collections import defaultdict

from evalog.projections.rollups import minutes as rollups
from evalog.projections.storage.seen_keys import SeenKeys, text_key
from evalog.projections.storage.tables import Tables
from evalog.projections.traces.outcomes import write_progress
from evalog.projections.traces.parts import BYTES_AT_ONCE, TracePart, parts_of, stored_parts, stored_sizes
from evalog.projections.traces.summaries import SummaryRow, summary_rows
from evalog.schemas.errors import IntegrityError
from evalog.schemas.events.traces import ReactorProgressed, RollupsSealed, TraceEvent
from evalog.schemas.names import DAY_MS, now_ms
from evalog.schemas.sequences import sized_batches
from evalog.streams.logs.base import ROLLUPS, TRACES, LogMessage
from evalog.streams.logs.topic import Topic
from evalog.streams.processors.base import Processor
from evalog.streams.traces.assembly import assemble
from evalog.streams.traces.senders import mark_refused

# Recomputing a busy minute takes the same time however little of it is new. So when it takes longer than this,
# the processor rests to let larger batches form.
_CHEAP_SECONDS = 0.02
_LONGEST_REST_SECONDS = 0.2


class TraceProcessor(Processor):
    """Stores each part, then recomputes the summaries and the minutes that it touches."""

    topic_name = TRACES
    may_set_aside = True

    def __init__(self, tables: Tables, topic: Topic) -> None:
        super().__init__(tables, topic)
        self._load_seen()

    def _load_seen(self) -> None:
        self._seen = SeenKeys(self.tables, "SELECT CRC32(trace_id) FROM traces", {})
        self._seen_loaded = now_ms()

    def process(self, messages: list[LogMessage]) -> None:
        # Reloading drops the keys of expired traces. The keys only save look-ups, so this never changes a result.
        if now_ms() - self._seen_loaded > DAY_MS:
            self._load_seen()
        self.rest_seconds = 0
        arrived: dict[str, list[TracePart]] = defaultdict(list)
        partition_of: dict[str, int] = {}
        progress = []
        for partition, offset, event in self.topic.entries(messages):
            if isinstance(event, ReactorProgressed):
                progress.append((partition, offset, event))
            elif isinstance(event, TraceEvent):
                for part in parts_of(offset, event):
                    arrived[part.trace_id].append(part)
                    partition_of[part.trace_id] = partition
            else:
                raise IntegrityError(f"a {type(event).__name__} event does not belong in this topic")
        if arrived:
            self._write_traces(arrived, partition_of)
        write_progress(self.tables, progress)

    def _write_traces(self, arrived: dict[str, list[TracePart]], partition_of: dict[str, int]) -> None:
        seen = [trace_id for trace_id in arrived if text_key(trace_id) in self._seen]
        # A few bytes of feedback can each name a large trace, so the earlier parts are read a batch at a time.
        sizes = {row[0]: row[1] for row in stored_sizes(self.tables, seen)} if len(seen) > 1 else {}
        days, minutes = set(), set()
        for some in sized_batches(arrived, lambda each: sizes.get(each, 0), BYTES_AT_ONCE, len(arrived)):
            for row in self._write_summaries({each: arrived[each] for each in some}, partition_of):
                days.add(row.day)
                minutes.add(-row.recency // rollups.MINUTE_NS)
        started = time.monotonic()
        rollups.recompute_traces(self.tables, set(partition_of.values()), days, minutes)
        self.rest_seconds = min(
            2 * max(0, time.monotonic() - started - _CHEAP_SECONDS), _LONGEST_REST_SECONDS
        )

    def _write_summaries(
        self, arrived: dict[str, list[TracePart]], partition_of: dict[str, int]
    ) -> list[SummaryRow]:
        earlier = stored_parts(
            self.tables, [trace_id for trace_id in arrived if text_key(trace_id) in self._seen]
        )
        summaries: list[SummaryRow] = []
        for trace_id, parts in arrived.items():
            if trace_id in earlier:
                parts = [part for part in earlier[trace_id] if part.log_offset < parts[0].log_offset] + parts
            mark_refused(parts)
            summaries += summary_rows(partition_of[trace_id], parts, assemble(parts))
        self.tables.insert("trace_parts", [part for parts in arrived.values() for part in parts])
        self.tables.insert("traces", summaries)
        self._seen.add(map(text_key, arrived))
        return summaries


class SealedRollupProcessor(Processor):
    topic_name = ROLLUPS

    def process(self, messages: list[LogMessage]) -> None:
        sealed = []
        for _, _, event in self.topic.entries(messages):
            if not isinstance(event, RollupsSealed):
                raise IntegrityError(f"a {type(event).__name__} event does not belong in this topic")
            sealed.append(event)
        rollups.write_sealed(self.tables, sealed)
