"""Applying capture rules to given traces, for the live reactor and for backfill."""

import uuid
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import NamedTuple

from evalog.projections.datasets.copies import TraceLink, links_at, trace_copies, trace_links
from evalog.projections.datasets.rows import CommitRow
from evalog.projections.storage.tables import TableSets
from evalog.projections.traces.parts import BYTES_AT_ONCE, stored_parts
from evalog.projections.visibility import EVERYTHING, Visibility
from evalog.schemas.api.traces import RuleSettings
from evalog.schemas.errors import UnavailableError
from evalog.schemas.events.base import Actor
from evalog.schemas.events.datasets import RecordsEdited, RuleStamp
from evalog.schemas.events.traces import RuleOutcome
from evalog.schemas.names import namespace_of, now_ms
from evalog.schemas.traces import Trace
from evalog.schemas.values import dumps
from evalog.server.access.catalog import AccessCatalog
from evalog.server.access.delegation import owners_visibility
from evalog.server.capture.catalog import CaptureRuleCatalog, RuleEntry
from evalog.server.capture.planning import CapturePlanner, PlannedCapture
from evalog.server.datasets.catalog import DatasetCatalog
from evalog.server.datasets.dataset_log import DatasetLog, accepted
from evalog.server.datasets.writing.trace_matching import TraceMatcher
from evalog.streams.catalog.folding import Catalog
from evalog.streams.reactors.settled_traces import is_sampled
from evalog.streams.traces.assembly import load_traces, trace_batches

# A rule, and the traces that it matched.
Match = tuple[RuleEntry, Sequence[str]]

# Commits to different datasets that wait together are folded and written together.
_DATASETS_AT_ONCE = 16
_COMMIT_SECONDS = 10
_EVALOG = Actor("evalog", verified=True)


class Captured(NamedTuple):
    """What became of each trace, now or earlier, and the commits that were made now."""

    outcomes: list[RuleOutcome]
    commits: list[CommitRow]


@dataclass
class Capturer:
    """Works through traces a batch at a time, so its memory grows with neither their number nor their size."""

    _catalog: Catalog
    _dataset_log: DatasetLog
    _table_sets: TableSets

    def _planner(self, head: CommitRow, settings: RuleSettings, visibility: Visibility) -> CapturePlanner:
        tables = self._table_sets.current
        matcher = TraceMatcher(tables, self._dataset_log, head, visibility)
        return CapturePlanner(tables, self._catalog.state, head, settings, matcher)

    def _visibility(self, rule: RuleEntry | None) -> Visibility:
        return owners_visibility(self._catalog.state, rule.owner) if rule else EVERYTHING

    def plan(
        self,
        settings: RuleSettings,
        rule_id: str,
        head: CommitRow,
        trace_ids: Sequence[str],
        visibility: Visibility,
    ) -> Iterator[PlannedCapture]:
        """Works out what the rule would do with the traces, and stores nothing."""
        tables, planner = self._table_sets.current, self._planner(head, settings, visibility)
        for some in trace_batches(tables, trace_ids):
            yield from planner.captures(rule_id, some, load_traces(tables, some), trace_links(tables, some))

    def capture(self, matches: Sequence[Match]) -> Iterator[Captured]:
        """Yields after each batch, once its records are readable. A repeat changes nothing, outcomes included."""
        sampled: list[Match] = []
        left_out = []
        for rule, trace_ids in matches:
            taken = {each: is_sampled(each, rule.settings.sample_rate) for each in trace_ids}
            sampled.append((rule, [each for each in taken if taken[each]]))
            left_out += [RuleOutcome(rule.rule_id, each, "sampled_out") for each in taken if not taken[each]]
        yield Captured(left_out, commits=[])
        every = list(dict.fromkeys(chain.from_iterable(trace_ids for _, trace_ids in sampled)))
        for batch in trace_batches(self._table_sets.current, every):
            some = set(batch)
            narrowed = [(rule, [each for each in trace_ids if each in some]) for rule, trace_ids in sampled]
            yield self._capture_batch(batch, [match for match in narrowed if match[1]])

    def _capture_batch(self, batch: list[str], matches: list[Match]) -> Captured:
        commits: list[CommitRow] = []
        tables = self._table_sets.current
        by_dataset: dict[str, list[Match]] = {}
        for match in matches:
            by_dataset.setdefault(match[0].dataset_id, []).append(match)
        traces, links = load_traces(tables, batch), trace_links(tables, batch)
        # Each dataset redacts the traces for itself, so large traces go to fewer datasets at a time.
        size = len(dumps(traces)) if len(by_dataset) > 1 else BYTES_AT_ONCE
        threads = max(1, min(_DATASETS_AT_ONCE, 2 * BYTES_AT_ONCE // size))
        with ThreadPoolExecutor(threads, "capture") as pool:
            apply = partial(self._apply_in_turn, traces, links, commits)
            outcomes = list(chain.from_iterable(pool.map(apply, by_dataset.values())))
        # The fold decides what is captured, and may have done so before a crash. So its rows settle the outcomes.
        links = [link for link in trace_links(tables, batch) if link.added]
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
        return Captured(outcomes, commits)

    def _apply_in_turn(
        self,
        traces: Mapping[str, Trace],
        links: list[TraceLink],
        commits: list[CommitRow],
        matches: list[Match],
    ) -> list[RuleOutcome]:
        """Applies rules of one dataset, each seeing what the one before it captured. Adds its commits to `commits`."""
        outcomes = []
        is_stale = False
        for rule, trace_ids in matches:
            plans = [PlannedCapture(each, "unmappable", "the dataset is deleted") for each in trace_ids]
            while not self._catalog.state[DatasetCatalog].find(rule.dataset_id).deleted:
                head = self._dataset_log.head(rule.dataset_id)
                links, is_stale = (
                    trace_links(self._table_sets.current, trace_ids) if is_stale else links,
                    True,
                )
                planner = self._planner(head, rule.settings, self._visibility(rule))
                plans = planner.captures(rule.rule_id, trace_ids, traces, links)
                if row := self._commit(head, rule, plans):
                    commits.append(row)
                # If another write added some of these inputs first, only a second look tells duplicates from clashes.
                if not (row and row.clashed):
                    break
            outcomes += _outcomes(rule, plans)
        return outcomes

    def follow_up(
        self, trace_ids: Sequence[str], done: Collection[tuple[str, str, str]]
    ) -> list[RuleOutcome]:
        """Brings what has since been logged on traces to the records that they are part of. Returns the clashes.

        `done` has the ids of the dataset, the rule and the trace of each link that is known to be up to date.
        """
        tables, rules = self._table_sets.current, self._catalog.state[CaptureRuleCatalog]

        def is_due(link: TraceLink) -> bool:
            return (link.dataset_id, link.rule_id, link.trace_id) not in done

        clashes = []
        linked = list(dict.fromkeys(link.trace_id for link in trace_links(tables, trace_ids) if is_due(link)))
        for some in trace_batches(tables, linked):
            links, traces = trace_links(tables, some), load_traces(tables, some)
            usable = traces.keys() - self._with_reused_ids(traces)
            groups: dict[tuple[str, str], dict[str, Trace]] = {}
            for link in filter(is_due, links):
                head = self._dataset_log.head(link.dataset_id)
                if link.trace_id in links_at(head, [link]) and link.trace_id in usable:
                    group = groups.setdefault((link.dataset_id, link.rule_id), {})
                    group[link.trace_id] = traces[link.trace_id]
            for (dataset_id, rule_id), group in groups.items():
                clashes += self._follow_up(dataset_id, rules.with_id(rule_id), group.values(), links)
        return clashes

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

    def offer_expectations(
        self, rules: Sequence[RuleEntry], trace_ids: Sequence[str], settled: Collection[str]
    ) -> list[RuleOutcome]:
        """Brings the expectations of traces that rules did not take to any record that has their question.

        Of the traces that still have their spans, only the `settled` ones are offered. Returns the clashes.
        """
        tables, clashes = self._table_sets.current, []
        for some in trace_batches(tables, trace_ids if rules else ()):
            traces = [
                trace
                for trace in load_traces(tables, some).values()
                if (trace.trace_id in settled or trace.redacted) and not trace.run_id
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
                    clashes += self._follow_up(rule.dataset_id, rule, seen, links)
        return clashes

    def _follow_up(
        self, dataset_id: str, rule: RuleEntry | None, traces: Iterable[Trace], links: list[TraceLink]
    ) -> list[RuleOutcome]:
        catalog, visibility = self._catalog.state, self._visibility(rule)
        dataset = catalog[DatasetCatalog].find(dataset_id)
        if dataset.deleted or (
            rule
            and not catalog[AccessCatalog]
            .rights_of(rule.owner)
            .in_namespace("write", namespace_of(dataset.name))
        ):
            return []
        head = self._dataset_log.head(dataset_id)
        # If the rule has since been moved to another dataset, its settings no longer apply to this one.
        settings = rule.settings if rule and rule.dataset_id == dataset_id else RuleSettings(redact=False)
        traces = visibility.visible_traces(self._table_sets.current, traces)
        plans = self._planner(head, settings, visibility).follow_ups(traces, links)
        self._commit(head, rule, plans)
        return _outcomes(rule, [plan for plan in plans if plan.result == "clashed"]) if rule else []

    def _commit(
        self, head: CommitRow, rule: RuleEntry | None, plans: list[PlannedCapture]
    ) -> CommitRow | None:
        if not (changes := [plan.change for plan in plans if plan.change]):
            return None
        commit_id = uuid.uuid4().hex
        commit = RecordsEdited(
            dataset_id=head.dataset_id,
            commit_id=commit_id,
            request_hash=commit_id,
            time=now_ms(),
            actor=Actor(f"rule:{rule.name}", verified=True) if rule else _EVALOG,
            origin="rule",
            message=f"Captured by rule {rule.name}" if rule else "Expectations logged on source traces",
            schema_revision=head.read_state().schema_revision,
            rule=_stamp(rule) if rule else None,
        )
        self._dataset_log.extend(commit, changes)
        row = self._dataset_log.outcome(commit, self._dataset_log.append(commit), _COMMIT_SECONDS)
        if row is None:
            raise UnavailableError("the captured records are in the log but not yet visible")
        return accepted(row)


def _outcomes(rule: RuleEntry, plans: Iterable[PlannedCapture]) -> list[RuleOutcome]:
    return [
        RuleOutcome(rule_id=rule.rule_id, trace_id=plan.trace_id, result=plan.result, reason=plan.reason)
        for plan in plans
    ]


def _stamp(rule: RuleEntry) -> RuleStamp:
    return RuleStamp(
        rule_id=rule.rule_id,
        name=rule.name,
        max_per_day=rule.settings.max_per_day,
        max_total=rule.settings.max_total,
    )
