"""The reactor that applies the scoring rules to traces as they settle."""

from collections.abc import Sequence
from contextlib import closing

from evalog.flows.loading.snapshot import FlowSnapshot
from evalog.formats.traces.to_records.references import UnmappableTrace
from evalog.projections.runs.snapshots import read_snapshot
from evalog.projections.storage.tables import Tables, TableSets
from evalog.projections.traces.outcomes import SCORING_REACTOR, already_tried
from evalog.projections.traces.search import OffsetWindow, TraceQuery, TraceSearch
from evalog.schemas.api.scoring import ScoringRuleInfo
from evalog.schemas.errors import EvalogError, UnavailableError
from evalog.schemas.events.base import Actor, Event
from evalog.schemas.events.traces import AssessmentLogged, ReactorProgressed, RuleOutcome, ScoringResult
from evalog.schemas.limits import MAX_NAME_LENGTH
from evalog.schemas.names import now_ms, to_ms
from evalog.schemas.sequences import batches
from evalog.schemas.traces import Trace
from evalog.schemas.values import dumps
from evalog.server.access.delegation import owners_visibility
from evalog.server.connections.catalog import ConnectionCatalog
from evalog.server.connections.vault import Vault
from evalog.server.scoring.catalog import ScoringRuleCatalog
from evalog.server.scoring.rule_scorer import RuleScorer
from evalog.streams.catalog.folding import Catalog
from evalog.streams.logs.base import TRACES
from evalog.streams.processors.running import Processors
from evalog.streams.reactors.reactor import Reactor, Stopping
from evalog.streams.reactors.settled_traces import SettledWindows, is_sampled
from evalog.streams.traces.assembly import load_traces
from evalog.user_code.parallel import map_unordered

_STEP_SECONDS = 0.3
_VISIBLE_SECONDS = 5
_TRACES_PER_LOAD = 200
_REASON_LENGTH = 200

# A trace's id, and the events to append to its partition.
Verdict = tuple[str, list[Event]]


def _outcome(rule: ScoringRuleInfo, trace_id: str, result: ScoringResult, reason: str = "") -> Event:
    outcome = RuleOutcome(rule.rule_id, trace_id, result, reason[:_REASON_LENGTH])
    return ReactorProgressed([outcome], None, SCORING_REACTOR, time=now_ms())


def _verdict(rule: ScoringRuleInfo, judge: RuleScorer | EvalogError, trace: Trace) -> Verdict:
    trace_id, id_prefix = trace.trace_id, f"{rule.rule_id}/"
    # A crash may have come between a score and its outcome.
    if any(each.assessment_id.startswith(id_prefix) for each in trace.assessments):
        return trace_id, [_outcome(rule, trace_id, "scored")]
    if isinstance(judge, EvalogError):
        return trace_id, [_outcome(rule, trace_id, "failed", str(judge))]
    try:
        line = judge.judge(trace)
    except UnmappableTrace as error:
        return trace_id, [_outcome(rule, trace_id, "unmappable", str(error))]
    if not line.scores:
        result: ScoringResult = "failed" if line.status == "failed" else "skipped"
        return trace_id, [_outcome(rule, trace_id, result, line.error or "the flow gave no score")]
    actor = Actor(f"rule:{rule.name}", verified=True)
    scores = [
        AssessmentLogged(
            *(trace_id, id_prefix + name, "score", name[:MAX_NAME_LENGTH], dumps(value), actor),
            rationale=line.notes[name].rationale if name in line.notes else None,
            span_id=None,
            time=now_ms(),
        )
        for name, value in line.scores.items()
    ]
    return trace_id, [*scores, _outcome(rule, trace_id, "scored")]


class ScoringReactor(Reactor):
    """Appends each outcome as it comes and its cursor last, so a crash repeats only the calls under way."""

    name = "scoring"
    pause_seconds = _STEP_SECONDS

    def __init__(
        self,
        catalog: Catalog,
        table_sets: TableSets,
        processors: Processors,
        vault: Vault,
        stopping: Stopping,
    ) -> None:
        self._catalog = catalog
        self._table_sets = table_sets
        self._processors = processors
        self._topic = processors.topic(TRACES)
        self._vault = vault
        self._stopping = stopping
        self._windows = SettledWindows(SCORING_REACTOR)
        self._judges: dict[str, RuleScorer] = {}
        self._connections_seen: object = None

    def step(self) -> bool:
        tables = self._table_sets.current
        windows = self._windows.pending(tables, self._processors.reacting_partitions())
        # Read after the windows, so that a rule saved before a trace was sent is known.
        catalog = self._catalog.current() if windows else self._catalog.state
        rules = [
            rule
            for rule in catalog[ScoringRuleCatalog].all()
            if not (rule.paused or catalog[ScoringRuleCatalog].why_blocked(rule))
        ]
        connections, self._connections_seen = self._connections_seen, catalog[ConnectionCatalog].all()
        self._retire_judges(keeping=rules if connections == self._connections_seen else ())
        if windows and rules:
            self._score_windows(tables, windows, rules)
        return not self._stopping.is_set() and self._windows.advance(windows, self._topic)

    def _score_windows(
        self, tables: Tables, windows: list[OffsetWindow], rules: list[ScoringRuleInfo]
    ) -> None:
        catalog = self._catalog.state
        queries = [
            (
                TraceQuery(
                    rule.settings.filter,
                    rule.settings.experiment,
                    production=True,
                    visibility=owners_visibility(catalog, rule.created_by, "write"),
                ),
                [(to_ms(rule.active_since), None)],
            )
            for rule in rules
        ]
        changed = TraceSearch(tables, score_names=None).changed(windows, queries)
        for number, rule in enumerate(rules):
            # The prefix keeps this sample independent of the one that capture rules take.
            sampled = [
                trace.trace_id
                for trace in changed
                if trace.matches[number] and is_sampled(f"score/{trace.trace_id}", rule.settings.sample_rate)
            ]
            if sampled:
                self._await_outcomes(tables, windows)
                self._score(tables, rule, sampled)

    def _await_outcomes(self, tables: Tables, windows: list[OffsetWindow]) -> None:
        """An outcome that is in the log but not yet in the tables would be paid for again."""
        ends = self._topic.log.ends(TRACES)
        for partition in {window.partition for window in windows}:
            if not tables.checkpoints.wait_for(TRACES, partition, ends[partition] - 1, _VISIBLE_SECONDS):
                raise UnavailableError("the traces processor is behind")

    def _score(self, tables: Tables, rule: ScoringRuleInfo, sampled: list[str]) -> None:
        done = already_tried(tables, rule.rule_id, sampled)
        if not (waiting := [trace_id for trace_id in sampled if trace_id not in done]):
            return
        judge = self._judge_for(tables, rule)

        def verdict(trace: Trace) -> Verdict | None:
            still_ours = self._topic.partition_of(trace.trace_id) in owned
            catalog = self._catalog.state
            is_active = catalog[ScoringRuleCatalog].is_active(rule.rule_id) and not catalog[
                ScoringRuleCatalog
            ].why_blocked(rule)
            return _verdict(rule, judge, trace) if still_ours and is_active else None

        for some in batches(waiting, _TRACES_PER_LOAD):
            owned, traces = self._processors.reacting_partitions(), load_traces(tables, some).values()
            verdicts = map_unordered(
                verdict, traces, concurrency=rule.settings.concurrency, cancel=self._stopping
            )
            with closing(verdicts):
                for trace_id, events in filter(None, verdicts):
                    self._append(self._topic.partition_of(trace_id), events)

    def _append(self, partition: int, events: list[Event]) -> None:
        """These were paid for, so an outage of the log is waited out."""
        while True:
            try:
                self._topic.append_each((partition, event) for event in events)
                return
            except UnavailableError:
                if self._stopping.wait(_STEP_SECONDS):
                    raise

    def _judge_for(self, tables: Tables, rule: ScoringRuleInfo) -> RuleScorer | EvalogError:
        """A rule that cannot start, as when its connection is gone, fails its traces and holds up no other."""
        if rule.rule_id not in self._judges:
            try:
                snapshot = FlowSnapshot(read_snapshot(tables, rule.flow_digest).files)
                self._judges[rule.rule_id] = RuleScorer(rule.settings, snapshot, self._vault.connection)
            except UnavailableError:
                raise
            except EvalogError as error:
                return error
        return self._judges[rule.rule_id]

    def _retire_judges(self, keeping: Sequence[ScoringRuleInfo] = ()) -> None:
        for rule_id in self._judges.keys() - {rule.rule_id for rule in keeping}:
            self._judges.pop(rule_id).close()

    def close(self) -> None:
        self._retire_judges()
