"""The reactor that applies the capture rules to traces as they settle."""

from collections import defaultdict
from collections.abc import Iterable

from evalog.projections.storage.tables import TableSets
from evalog.projections.traces.outcomes import CAPTURE_REACTOR
from evalog.projections.traces.search import TraceQuery, TraceSearch
from evalog.schemas.api.traces import RuleSettings
from evalog.schemas.events.traces import ReactorProgressed, RuleOutcome
from evalog.schemas.names import now_ms
from evalog.server.access.delegation import owners_visibility
from evalog.server.capture.capturer import Capturer
from evalog.server.capture.catalog import CaptureRuleCatalog
from evalog.streams.catalog.folding import Catalog
from evalog.streams.logs.base import TRACES
from evalog.streams.logs.topic import Topic
from evalog.streams.processors.running import Processors
from evalog.streams.reactors.reactor import Reactor, Stopping
from evalog.streams.reactors.settled_traces import SettledWindows


def rule_query(settings: RuleSettings, since: int | None = None, until: int | None = None) -> TraceQuery:
    return TraceQuery(
        filter=settings.filter, experiment=settings.experiment, since=since, until=until, production=True
    )


def report(topic: Topic, outcomes: Iterable[RuleOutcome]) -> dict[int, int]:
    """Appends outcomes to their traces' partitions. Returns the offset of each partition's event."""
    by_partition: dict[int, list[RuleOutcome]] = defaultdict(list)
    for outcome in outcomes:
        by_partition[topic.partition_of(outcome.trace_id)].append(outcome)
    events = [
        (at, ReactorProgressed(some, None, CAPTURE_REACTOR, time=now_ms()))
        for at, some in by_partition.items()
    ]
    return dict(zip(by_partition, topic.append_each(events), strict=True))


class CaptureReactor(Reactor):
    """Captures first and moves its cursor last. After a crash it may look at a trace again, but it skips none."""

    name = "capture"
    pause_seconds = 0.3

    def __init__(
        self,
        catalog: Catalog,
        capturer: Capturer,
        table_sets: TableSets,
        processors: Processors,
        stopping: Stopping,
    ) -> None:
        self._catalog = catalog
        self._capturer = capturer
        self._table_sets = table_sets
        self._processors = processors
        self._stopping = stopping
        self._topic = processors.topic(TRACES)
        self._windows = SettledWindows(CAPTURE_REACTOR, self._topic)

    def step(self) -> bool:
        tables = self._table_sets.current
        if not (windows := self._windows.pending(tables, self._processors.reacting_partitions())):
            return False
        # The catalog is read after the windows, so that a rule saved before a trace was sent is known.
        catalog = self._catalog.current()
        section = catalog[CaptureRuleCatalog]
        rules = [rule for rule in section.live() if rule.active and not section.why_blocked(rule)]
        search = TraceSearch(tables, score_names=None)
        queries = [
            (
                rule_query(rule.settings)._replace(visibility=owners_visibility(catalog, rule.owner)),
                rule.active,
            )
            for rule in rules
        ]
        changed = search.changed(windows, queries)
        matches = [
            (rule, [trace.trace_id for trace in changed if trace.matches[at]])
            for at, rule in enumerate(rules)
        ]
        dataset_ids, done = {rule.rule_id: rule.dataset_id for rule in rules}, set()
        for outcomes, _ in self._capturer.capture(matches):
            report(self._topic, outcomes)
            done |= {
                (dataset_ids[each.rule_id], each.rule_id, each.trace_id)
                for each in outcomes
                if each.result == "captured"
            }
            if self._stopping.is_set():
                return False
        clashes = self._capturer.follow_up([trace.trace_id for trace in changed if trace.is_assessed], done)
        clashes += self._capturer.offer_expectations(
            [rule for rule in rules if not rule.settings.paused],
            [trace.trace_id for trace in changed if trace.has_expectations],
            settled={trace.trace_id for trace in changed if trace.has_settled},
        )
        report(self._topic, clashes)
        return self._windows.advance(windows)
