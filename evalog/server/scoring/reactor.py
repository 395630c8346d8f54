"""The reactor that applies the scoring rules to traces as they settle."""

from collections.abc import Iterable, Sequence
from contextlib import closing

from evalog.flows.loading.snapshot import FlowSnapshot
from evalog.projections.runs.snapshots import read_snapshot
from evalog.projections.storage.tables import Tables, TableSets
from evalog.projections.traces.outcomes import SCORING_REACTOR, already_tried
from evalog.projections.traces.search import OffsetWindow, TraceQuery, TraceSearch
from evalog.schemas.api.scoring import ScoringRuleInfo
from evalog.schemas.errors import EvalogError, UnavailableError
from evalog.schemas.events.base import Actor, Event
from evalog.schemas.events.traces import AssessmentLogged, ReactorProgressed, RuleOutcome, ScoringResult
from evalog.schemas.lines import LineResult
from evalog.schemas.names import now_ms, to_ms
from evalog.schemas.traces import Trace
from evalog.schemas.values import dumps
from evalog.server.access.delegation import owners_visibility
from evalog.server.connections.catalog import ConnectionCatalog
from evalog.server.connections.vault import Vault
from evalog.server.scoring.catalog import ScoringRuleCatalog
from evalog.server.scoring.rule_scorer import RuleRun, RuleScorer
from evalog.streams.catalog.folding import Catalog
from evalog.streams.logs.base import TRACES
from evalog.streams.processors.running import Processors
from evalog.streams.reactors.reactor import Reactor, Stopping
from evalog.streams.reactors.settled_traces import SettledWindows, is_sampled
from evalog.streams.traces.assembly import load_traces, trace_batches

_STEP_SECONDS = 0.3
_VISIBLE_SECONDS = 5
_REASON_LENGTH = 200


def _outcome(rule: ScoringRuleInfo, trace_id: str, result: ScoringResult, reason: str = "") -> Event:
    outcome = RuleOutcome(
        rule_id=rule.rule_id, trace_id=trace_id, result=result, reason=reason[:_REASON_LENGTH]
    )
    return ReactorProgressed(outcomes=[outcome], cursor=None, reactor=SCORING_REACTOR, time=now_ms())


def _assessment_prefix(rule: ScoringRuleInfo) -> str:
    return f"{rule.rule_id}/"


def _events_of(rule: ScoringRuleInfo, trace_id: str, line: LineResult, result: ScoringResult) -> list[Event]:
    """Returns an event for each of the line's scores, and then one for its outcome."""
    scores = [
        AssessmentLogged(
            trace_id=trace_id,
            assessment_id=_assessment_prefix(rule) + name,
            kind="score",
            name=name,
            value=dumps(value),
            actor=Actor(f"rule:{rule.name}", verified=True),
            rationale=line.notes[name].rationale if name in line.notes else None,
            span_id=None,
            time=now_ms(),
        )
        for name, value in line.scores.items()
    ]
    return [
        *scores,
        _outcome(
            rule, trace_id, result, "" if result == "scored" else line.error or "the flow gave no score"
        ),
    ]


class ScoringReactor(Reactor):
    """Scores settled traces with each active rule in turn.

    It appends each outcome as it comes and its cursor last, so a crash repeats only the calls under way.
    """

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
        self._windows = SettledWindows(SCORING_REACTOR, self._topic)
        self._scorers: dict[str, RuleScorer] = {}
        self._connections_seen: object = None

    def step(self) -> bool:
        tables = self._table_sets.current
        windows = self._windows.pending(tables, self._processors.reacting_partitions())
        # The catalog is read after the windows, so that a rule saved before a trace was sent is known.
        catalog = self._catalog.current() if windows else self._catalog.state
        rules = [
            rule
            for rule in catalog[ScoringRuleCatalog].all()
            if not (rule.paused or catalog[ScoringRuleCatalog].why_blocked(rule))
        ]
        connections, self._connections_seen = self._connections_seen, catalog[ConnectionCatalog].all()
        self._close_scorers(keeping=rules if connections == self._connections_seen else ())
        if windows and rules:
            self._score_windows(tables, windows, rules)
        return not self._stopping.is_set() and self._windows.advance(windows)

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
        """Waits until the tables hold every outcome in the log, so that no trace is scored and paid for twice."""
        ends = self._topic.log.ends(TRACES)
        for partition in {window.partition for window in windows}:
            if not tables.checkpoints.wait_for(TRACES, partition, ends[partition] - 1, _VISIBLE_SECONDS):
                raise UnavailableError("the traces processor is behind")

    def _score(self, tables: Tables, rule: ScoringRuleInfo, sampled: list[str]) -> None:
        done = already_tried(tables, rule.rule_id, sampled)
        if not (waiting := [trace_id for trace_id in sampled if trace_id not in done]):
            return
        scorer = self._scorer_for(tables, rule)
        for batch in trace_batches(tables, waiting):
            if self._stopping.is_set():
                return
            self._score_batch(rule, scorer, load_traces(tables, batch).values())

    def _score_batch(
        self, rule: ScoringRuleInfo, scorer: RuleScorer | EvalogError, traces: Iterable[Trace]
    ) -> None:
        owned = self._processors.reacting_partitions()

        def is_wanted(trace: Trace) -> bool:
            rules = self._catalog.state[ScoringRuleCatalog]
            is_ours = self._topic.partition_of(trace.trace_id) in owned
            return is_ours and rules.is_active(rule.rule_id) and not rules.why_blocked(rule)

        unscored = []
        for trace in filter(is_wanted, traces):
            # After a crash, a trace may have the rule's scores but not yet the outcome that follows them.
            if any(each.assessment_id.startswith(_assessment_prefix(rule)) for each in trace.assessments):
                self._append(trace.trace_id, [_outcome(rule, trace.trace_id, "scored")])
            elif isinstance(scorer, EvalogError):
                self._append(trace.trace_id, [_outcome(rule, trace.trace_id, "failed", str(scorer))])
            else:
                unscored.append(trace)
        if isinstance(scorer, RuleScorer):
            run = RuleRun(scorer, unscored, is_wanted=is_wanted, cancel=self._stopping)
            with closing(iter(run)) as lines:
                for line in lines:
                    assert line.trace_id
                    self._append(line.trace_id, _events_of(rule, line.trace_id, line, run.result_of(line)))

    def _append(self, trace_id: str, events: list[Event]) -> None:
        """Appends a trace's events. Calls to a model were paid for, so this waits out an outage of the log."""
        partition = self._topic.partition_of(trace_id)
        while True:
            try:
                self._topic.append_each((partition, event) for event in events)
                return
            except UnavailableError:
                if self._stopping.wait(_STEP_SECONDS):
                    raise

    def _scorer_for(self, tables: Tables, rule: ScoringRuleInfo) -> RuleScorer | EvalogError:
        """Returns the rule's scorer, or the error that keeps it from starting, such as a deleted connection.

        The error is returned and not raised, so that it fails this rule's traces and holds up no other rule.
        """
        if rule.rule_id not in self._scorers:
            try:
                snapshot = FlowSnapshot(read_snapshot(tables, rule.flow_digest).files)
                self._scorers[rule.rule_id] = RuleScorer(rule.settings, snapshot, self._vault.connection)
            except UnavailableError:
                raise
            except EvalogError as error:
                return error
        return self._scorers[rule.rule_id]

    def _close_scorers(self, keeping: Sequence[ScoringRuleInfo] = ()) -> None:
        for rule_id in self._scorers.keys() - {rule.rule_id for rule in keeping}:
            self._scorers.pop(rule_id).close()

    def close(self) -> None:
        self._close_scorers()
