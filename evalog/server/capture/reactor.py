"""The reactor that applies the capture rules to traces as they settle."""

from collections import defaultdict
from collections.abc import Iterable

from evalog.projections.storage.tables import TableSets
from evalog.projections.traces.outcomes import CAPTURE_REACTOR
from evalog.projections.traces.search import TraceQuery, TraceSearch
from evalog.schemas.api.traces import RuleSettings
from evalog.schemas.events.traces import ReactorProgressed, RuleOutcome
from evalog.schemas.names import now_ms
from evalog.server.access.delegation import capture_obstacle, owners_visibility
from evalog.server.capture.capturer import Capturer
from evalog.streams.catalog.catalog import Catalog
from evalog.streams.logs.topic import Topic
from evalog.streams.reactors.base import SettledWindows


def rule_query(settings: RuleSettings, since: int | None = None, until: int | None = None) -> TraceQuery:
    return TraceQuery(settings.filter, settings.experiment, since, until, production=True)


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


class CaptureReactor:
    """Captures first and moves its cursor last, so a crash repeats a look but never skips one."""

    def __init__(self, catalog: Catalog, capturer: Capturer, table_sets: TableSets, topic: Topic) -> None:
        self._catalog = catalog
        self._capturer = capturer
        self._table_sets = table_sets
        self._topic = topic
        self._windows = SettledWindows(CAPTURE_REACTOR)

    def step(self, partitions: set[int]) -> bool:
        tables = self._table_sets.current
        if not (windows := self._windows.pending(tables, partitions)):
            return False
        # Read after the windows, so that a rule saved before a trace was sent is known.
        catalog = self._catalog.current()
        rules = [rule for rule in catalog.live_rules() if rule.active and not capture_obstacle(catalog, rule)]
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
        report(self._topic, self._capturer.capture(matches))
        self._capturer.follow_up([trace.trace_id for trace in changed if trace.is_assessed])
        self._capturer.offer_expectations(
            [rule for rule in rules if not rule.settings.paused],
            [trace.trace_id for trace in changed if trace.has_expectations],
        )
        return self._windows.advance(windows, self._topic)
