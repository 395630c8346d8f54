"""The reactor that applies the capture rules to traces as they settle."""

import time
from collections import defaultdict
from collections.abc import Iterable, Mapping

from evalog.projections.store import Store
from evalog.projections.traces.outcomes import CAPTURE_REACTOR
from evalog.projections.traces.search import TraceQuery, TraceSearch
from evalog.schemas.api.traces import RuleSettings
from evalog.schemas.events.traces import ReactorProgressed, RuleOutcome
from evalog.schemas.names import now_ms
from evalog.streams.capturing import Capturer
from evalog.streams.catalog import Catalog
from evalog.streams.events import Topic
from evalog.streams.reactors.base import SettledWindows

# With no outcome to record, a cursor only saves a little work after a restart.
_IDLE_CURSOR_SECONDS = 30


def rule_query(settings: RuleSettings, since: int | None = None, until: int | None = None) -> TraceQuery:
    return TraceQuery(settings.filter, settings.experiment, since, until, production=True)


def report(topic: Topic, outcomes: Iterable[RuleOutcome], cursors: Mapping[int, int]) -> dict[int, int]:
    """Appends outcomes and cursors to their partitions. Returns the offset of each partition's event."""
    by_partition: dict[int, list[RuleOutcome]] = defaultdict(list, {partition: [] for partition in cursors})
    for outcome in outcomes:
        by_partition[topic.partition_of(outcome.trace_id)].append(outcome)
    events = [
        (at, ReactorProgressed(some, cursors.get(at), CAPTURE_REACTOR, time=now_ms()))
        for at, some in by_partition.items()
    ]
    return dict(zip(by_partition, topic.append_each(events), strict=True))


class CaptureReactor:
    """Captures first and moves its cursor last, so a crash repeats a look but never skips one."""

    def __init__(self, catalog: Catalog, capturer: Capturer, store: Store, topic: Topic) -> None:
        self._catalog = catalog
        self._capturer = capturer
        self._store = store
        self._topic = topic
        self._windows = SettledWindows(CAPTURE_REACTOR)
        self._reported = time.monotonic()

    def step(self, partitions: set[int]) -> bool:
        tables = self._store.tables
        if not (windows := self._windows.pending(tables, partitions)):
            return False
        # Read after the windows, so that a rule saved before a trace was sent is known.
        catalog = self._catalog.current()
        rules = [rule for rule in catalog.live_rules() if not rule.settings.paused]
        search = TraceSearch(tables, score_names=None)
        changed = search.changed(windows, [(rule_query(rule.settings), rule.active_since) for rule in rules])
        outcomes = self._capturer.capture(
            [
                (rule, [trace.trace_id for trace in changed if trace.matches[at]])
                for at, rule in enumerate(rules)
            ]
        )
        self._capturer.pass_on_expectations([trace.trace_id for trace in changed if trace.has_expectations])
        # A window of one event may be just our own last report.
        overdue = time.monotonic() - self._reported > _IDLE_CURSOR_SECONDS and any(
            w.end > w.start + 1 for w in windows
        )
        if outcomes or overdue:
            report(self._topic, outcomes, {window.partition: window.end for window in windows})
            self._reported = time.monotonic()
        return self._windows.advance(windows)
