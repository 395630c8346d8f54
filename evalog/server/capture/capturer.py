"""Applying capture rules to given traces, for the live reactor and for backfill."""

import uuid
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import chain

from evalog.projections.datasets.copies import TraceLink, links_at, trace_copies, trace_links
from evalog.projections.datasets.rows import CommitRow
from evalog.projections.storage.tables import TableSets
from evalog.projections.traces.parts import stored_parts
from evalog.projections.visibility import EVERYTHING
from evalog.schemas.api.traces import RuleSettings
from evalog.schemas.errors import UnavailableError
from evalog.schemas.events.base import Actor
from evalog.schemas.events.datasets import RecordsEdited, RuleStamp
from evalog.schemas.events.traces import RuleOutcome
from evalog.schemas.names import namespace_of, now_ms
from evalog.schemas.sequences import batches
from evalog.schemas.traces import Trace
from evalog.server.access.catalog import AccessCatalog
from evalog.server.access.delegation import owners_visibility
from evalog.server.capture.catalog import CaptureRuleCatalog, RuleEntry
from evalog.server.capture.planning import CapturePlanner, PlannedCapture
from evalog.server.datasets.catalog import DatasetCatalog
from evalog.server.datasets.dataset_log import DatasetLog, accepted, split_changes
from evalog.streams.catalog.folding import Catalog
from evalog.streams.reactors.settled_traces import is_sampled
from evalog.streams.traces.assembly import load_traces

# A rule, and the traces that it matched.
Match = tuple[RuleEntry, Sequence[str]]

_TRACES_AT_ONCE = 500
# Commits to different datasets that wait together are folded and written together.
_DATASETS_AT_ONCE = 16
_COMMIT_SECONDS = 10
_EVALOG = Actor("evalog", verified=True)


@dataclass
class Capturer:
    _catalog: Catalog
    _dataset_log: DatasetLog
    _table_sets: TableSets

    def _planner(self, head: CommitRow, settings: RuleSettings) -> CapturePlanner:
        return CapturePlanner(self._table_sets.current, self._catalog.state, head, settings)

    def plan(
        self, settings: RuleSettings, rule_id: str, head: CommitRow, trace_ids: Sequence[str]
    ) -> list[PlannedCapture]:
        """Works out what the rule would do with the traces, and stores nothing."""
        tables = self._table_sets.current
        return self._planner(head, settings).captures(
            rule_id, trace_ids, load_traces(tables, trace_ids), trace_links(tables, trace_ids)
        )

    def capture(self, matches: Sequence[Match]) -> list[RuleOutcome]:
        """Returns once the records are readable. Repeating it changes nothing and gives the same outcomes."""
        outcomes = []
        every = list(dict.fromkeys(chain.from_iterable(trace_ids for _, trace_ids in matches)))
        for some in map(set, batches(every, _TRACES_AT_ONCE)):
            narrowed = [(rule, [each for each in trace_ids if each in some]) for rule, trace_ids in matches]
            outcomes += self._capture_some([match for match in narrowed if match[1]])
        return outcomes

    def _capture_some(self, matches: list[Match]) -> list[RuleOutcome]:
        tables = self._table_sets.current
        sampled = list(
            {each for rule, ids in matches for each in ids if is_sampled(each, rule.settings.sample_rate)}
        )
        by_dataset: dict[str, list[Match]] = {}
        for match in matches:
            by_dataset.setdefault(match[0].dataset_id, []).append(match)
        apply = partial(self._apply_in_turn, load_traces(tables, sampled), trace_links(tables, sampled))
        with ThreadPoolExecutor(_DATASETS_AT_ONCE, "capture") as pool:
            outcomes = list(chain.from_iterable(pool.map(apply, by_dataset.values())))
        # The fold decides what is captured, and may have done so before a crash. So its rows settle the outcomes.
        links = [link for link in trace_links(tables, sampled) if link.added]
        visible = (links_at(self._dataset_log.head(dataset_id), links).values() for dataset_id in by_dataset)
        added = {
            (link.rule_id, link.trace_id)
            for of_dataset in visible
            for link in chain.from_iterable(of_dataset)
        }
        for outcome in outcomes:
            if (outcome.rule_id, outcome.trace_id) in added:
                outcome.result, outcome.reason = "captured", ""
            elif outcome.result == "captured":
                outcome.result = "duplicate"
        return outcomes

    def _apply_in_turn(
        self, traces: Mapping[str, Trace], links: list[TraceLink], matches: list[Match]
    ) -> list[RuleOutcome]:
        """Applies rules of one dataset, each seeing what the one before it captured."""
        outcomes = []
        for turn, (rule, trace_ids) in enumerate(matches):
            if self._catalog.state[DatasetCatalog].find(rule.dataset_id).deleted:
                plans = [PlannedCapture(each, "unmappable", "the dataset is deleted") for each in trace_ids]
            else:
                head = self._dataset_log.head(rule.dataset_id)
                links = trace_links(self._table_sets.current, trace_ids) if turn else links
                plans = self._planner(head, rule.settings).captures(rule.rule_id, trace_ids, traces, links)
                self._commit(head, rule, plans)
            outcomes += [
                RuleOutcome(
                    rule_id=rule.rule_id, trace_id=plan.trace_id, result=plan.result, reason=plan.reason
                )
                for plan in plans
            ]
        return outcomes

    def follow_up(self, trace_ids: Sequence[str]) -> None:
        """Brings what has since been logged on traces to the records that they are part of."""
        tables, rules = self._table_sets.current, self._catalog.state[CaptureRuleCatalog]
        for some in batches(trace_ids, _TRACES_AT_ONCE):
            links = trace_links(tables, some)
            traces = load_traces(tables, list({link.trace_id for link in links}))
            reused = self._with_reused_ids(traces)
            groups: dict[tuple[str, str], dict[str, Trace]] = {}
            for link in links:
                head = self._dataset_log.head(link.dataset_id)
                if link.trace_id in links_at(head, [link]) and link.trace_id not in reused:
                    groups.setdefault((link.dataset_id, link.rule_id), {})[link.trace_id] = traces[
                        link.trace_id
                    ]
            for (dataset_id, rule_id), group in groups.items():
                self._follow_up(dataset_id, rules.with_id(rule_id), group.values(), links)

    def _with_reused_ids(self, traces: Mapping[str, Trace]) -> set[str]:
        """The traces that only share their id with a record's source.

        Once a source has expired, another experiment can send a trace with its id. That must not reach the record.
        """
        copies = trace_copies(self._table_sets.current, traces.keys(), EVERYTHING)
        moved = [key for key, copy in copies.items() if copy.experiment != traces[key].experiment]
        return {
            key
            for key, parts in stored_parts(self._table_sets.current, moved).items()
            if not any(part.kind == "span" and part.experiment == copies[key].experiment for part in parts)
        }

    def offer_expectations(self, rules: Sequence[RuleEntry], trace_ids: Sequence[str]) -> None:
        """Brings the expectations of traces that rules did not take to any record that has their inputs."""
        tables = self._table_sets.current
        for some in batches(trace_ids if rules else (), _TRACES_AT_ONCE):
            traces = [
                trace
                for trace in load_traces(tables, some).values()
                if trace.root_span_id and not trace.run_id
            ]
            links, visited = trace_links(tables, some), set()
            for rule in rules:
                if seen := [
                    trace for trace in traces if rule.settings.experiment in (None, trace.experiment)
                ]:
                    # Another rule of this dataset may just have linked a trace.
                    if rule.dataset_id in visited:
                        links = trace_links(tables, some)
                    visited.add(rule.dataset_id)
                    self._follow_up(rule.dataset_id, rule, seen, links)

    def _follow_up(
        self, dataset_id: str, rule: RuleEntry | None, traces: Iterable[Trace], links: list[TraceLink]
    ) -> None:
        catalog = self._catalog.state
        if rule:
            namespace = namespace_of(catalog[DatasetCatalog].find(dataset_id).name)
            if not catalog[AccessCatalog].rights_of(rule.owner).in_namespace("write", namespace):
                return
            traces = owners_visibility(catalog, rule.owner).visible_traces(self._table_sets.current, traces)
        if not catalog[DatasetCatalog].find(dataset_id).deleted:
            head = self._dataset_log.head(dataset_id)
            # If the rule has since been moved to another dataset, its settings no longer apply to this one.
            settings = rule.settings if rule and rule.dataset_id == dataset_id else RuleSettings(redact=False)
            self._commit(head, rule, self._planner(head, settings).follow_ups(traces, links))

    def _commit(self, head: CommitRow, rule: RuleEntry | None, plans: list[PlannedCapture]) -> None:
        if not (parts := split_changes(plan.change for plan in plans if plan.change)):
            return
        schema_revision, commit_id = head.read_state().schema_revision, uuid.uuid4().hex
        commit = RecordsEdited(
            dataset_id=head.dataset_id,
            commit_id=commit_id,
            request_hash=commit_id,
            time=now_ms(),
            actor=Actor(f"rule:{rule.name}", verified=True) if rule else _EVALOG,
            origin="rule",
            message=f"Captured by rule {rule.name}" if rule else "Expectations logged on source traces",
            schema_revision=schema_revision,
            rule=_stamp(rule) if rule else None,
            parts=self._dataset_log.append_parts(head.dataset_id, schema_revision, parts[:-1]),
            changes=parts[-1],
        )
        row = self._dataset_log.outcome(commit, self._dataset_log.append(commit), _COMMIT_SECONDS)
        if row is None:
            raise UnavailableError("the captured records are in the log but not yet visible")
        accepted(row)


def _stamp(rule: RuleEntry) -> RuleStamp:
    return RuleStamp(
        rule_id=rule.rule_id,
        name=rule.name,
        max_per_day=rule.settings.max_per_day,
        max_total=rule.settings.max_total,
    )
