"""Applying a capture rule to given traces: for the live reactor, for backfill, and for a preview."""

import uuid
from collections.abc import Iterable, Sequence
from contextlib import suppress

import msgspec

from evalog.formats.traces.mapping import UnmappableTrace
from evalog.projections.datasets.content import content_of, recaptured
from evalog.projections.datasets.copies import TraceLink, trace_links
from evalog.projections.datasets.revisions import Revisions, live
from evalog.projections.datasets.rows import CaptureTally, CommitRow
from evalog.projections.store import Store
from evalog.projections.traces.parts import in_batches
from evalog.schemas.api.traces import RuleSettings
from evalog.schemas.errors import InvalidInputError, TooLargeError, UnavailableError
from evalog.schemas.events.base import Actor
from evalog.schemas.events.datasets import RecordChange, RecordsEdited, RuleStamp
from evalog.schemas.events.traces import CaptureOutcome, CaptureResult
from evalog.schemas.hashes import hash_of
from evalog.schemas.names import DAY_MS, now_ms
from evalog.schemas.records import RecordInput
from evalog.schemas.values import loads
from evalog.streams.catalog import Catalog
from evalog.streams.catalog_state import RuleEntry
from evalog.streams.datasets import DatasetLog, accepted, split_changes
from evalog.streams.json_schemas import SchemaViolation, check_against
from evalog.streams.trace_records import TraceRecords
from evalog.streams.traces import load_traces

_TRACES_PER_COMMIT = 200
_COMMIT_SECONDS = 10
_EVALOG = Actor("evalog", verified=True)


class Planned(msgspec.Struct):
    """What is expected to become of a trace. `change` is None when there is nothing to append."""

    trace_id: str
    result: CaptureResult
    reason: str = ""
    record: RecordInput | None = None
    change: RecordChange | None = None


def is_sampled(trace_id: str, rate: float) -> bool:
    """Depends on the trace id alone, so a higher rate takes every trace that a lower one does."""
    return rate >= 1 or int.from_bytes(hash_of("sample", trace_id)[:8]) < rate * (1 << 64)


def _reason(error: InvalidInputError) -> str:
    """Reasons are counted and kept, so they hold nothing of the trace."""
    if isinstance(error, SchemaViolation):
        return str(error.details["rule"])
    if isinstance(error, TooLargeError):
        return "the record would be too large"
    return (
        str(error) if isinstance(error, UnmappableTrace) else "the mapping makes a record of the wrong shape"
    )


class Capturer:
    """The fold keeps capture's promises. Looking ahead here only spares the log what would change nothing."""

    def __init__(self, catalog: Catalog, datasets: DatasetLog, store: Store) -> None:
        self._catalog = catalog
        self._datasets = datasets
        self._store = store

    def plan(
        self, settings: RuleSettings, rule_id: str, head: CommitRow, trace_ids: Sequence[str]
    ) -> list[Planned]:
        tables = self._store.tables
        sampled = [trace_id for trace_id in trace_ids if is_sampled(trace_id, settings.sample_rate)]
        traces = load_traces(tables, sampled)
        links = {
            link.trace_id: link for link in trace_links(tables, sampled) if link.dataset_id == head.dataset_id
        }
        records = TraceRecords(
            self._catalog.state, head.dataset_id, settings.redact_patterns, settings.redact
        )
        plans = []
        for trace_id in trace_ids:
            if trace_id not in traces:
                gone = trace_id in sampled
                plans.append(
                    Planned(trace_id, "unmappable", "the trace is gone")
                    if gone
                    else Planned(trace_id, "sampled_out")
                )
                continue
            try:
                # Late spans may change what a trace maps to, but it never makes a second record.
                if link := links.get(trace_id):
                    made = records.expectations(traces[trace_id], link.record_id)
                else:
                    made = records.record(traces[trace_id], settings.mapping)
                plans.append(Planned(trace_id, "duplicate", "", *made))
            except InvalidInputError as error:
                plans.append(Planned(trace_id, "unmappable", _reason(error)))
        tally = head.read_state().captured.get(rule_id, CaptureTally()).on(now_ms() // DAY_MS)
        self._look_ahead(head, plans, tally.room(settings.max_per_day, settings.max_total))
        return plans

    def _look_ahead(self, head: CommitRow, plans: list[Planned], room: float) -> None:
        state = head.read_state()
        changes = [plan.change for plan in plans if plan.change]
        index = Revisions.at_head(self._store.tables, head).matching(
            [change.inputs_hash for change in changes], [change.record_id for change in changes]
        )
        new: set[bytes] = set()
        for plan in plans:
            if not (plan.change and plan.record):
                continue
            change, plan.change = plan.change, None
            old = live(index.by_id.get(change.record_id) or index.by_inputs.get(change.inputs_hash))
            try:
                if old:
                    after = recaptured(content_of(old), change)
                    if after.hash != old.content_hash:
                        check_against(state, None, loads(after.expectations))
                        plan.change = change
                elif not change.record_id and change.inputs_hash not in index.ever_held:
                    check_against(state, plan.record.inputs, plan.record.expectations)
                    if change.inputs_hash in new:
                        plan.change = change if change.expectation_hashes else None
                    elif len(new) < room:
                        new.add(change.inputs_hash)
                        plan.result, plan.change = "captured", change
                    else:
                        plan.result = "capped"
            except SchemaViolation as error:
                plan.result, plan.reason = "unmappable", _reason(error)

    def capture(self, rule: RuleEntry, trace_ids: Sequence[str]) -> list[CaptureOutcome]:
        """Returns once the records are readable. Repeating it changes nothing and gives the same outcomes."""
        if self._catalog.state.dataset(rule.dataset_id).deleted:
            return [
                CaptureOutcome(rule.rule_id, each, "unmappable", "the dataset is deleted")
                for each in trace_ids
            ]
        outcomes = []
        for some in in_batches(trace_ids, _TRACES_PER_COMMIT):
            head = self._datasets.head(rule.dataset_id)
            plans = self.plan(rule.settings, rule.rule_id, head, some)
            self._commit(head, rule, plans)
            taken = [plan.trace_id for plan in plans if plan.result in ("captured", "duplicate")]
            added = {
                link.trace_id
                for link in trace_links(self._store.tables, taken)
                if link.added and link.rule_id == rule.rule_id
            }
            for plan in plans:
                result = (
                    "captured"
                    if plan.trace_id in added
                    else "duplicate"
                    if plan.result == "captured"
                    else plan.result
                )
                outcomes.append(CaptureOutcome(rule.rule_id, plan.trace_id, result, plan.reason))
        return outcomes

    def pass_on_expectations(self, trace_ids: Sequence[str]) -> None:
        """Brings expectations logged on traces to the records that came from them, by rule or by hand."""
        tables, catalog = self._store.tables, self._catalog.state
        for some in in_batches(trace_ids, _TRACES_PER_COMMIT):
            links = trace_links(tables, some)
            traces = load_traces(tables, list({link.trace_id for link in links}))
            for (dataset_id, rule_id), group in _by_origin(links).items():
                if catalog.dataset(dataset_id).deleted:
                    continue
                rule = catalog.rules.get(rule_id)
                settings = rule.settings if rule else RuleSettings()
                records = TraceRecords(catalog, dataset_id, settings.redact_patterns, settings.redact)
                plans = []
                for trace_id, record_id in group.items():
                    with suppress(InvalidInputError):
                        plans.append(
                            Planned(
                                trace_id, "duplicate", "", *records.expectations(traces[trace_id], record_id)
                            )
                        )
                head = self._datasets.head(dataset_id)
                self._look_ahead(head, plans, 0)
                self._commit(head, rule, plans)

    def _commit(self, head: CommitRow, rule: RuleEntry | None, plans: list[Planned]) -> None:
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
            parts=self._datasets.append_parts(head.dataset_id, schema_revision, parts[:-1]),
            changes=parts[-1],
        )
        row = self._datasets.outcome(commit, self._datasets.append(commit), _COMMIT_SECONDS)
        if row is None:
            raise UnavailableError("the captured records are in the log but not yet visible")
        accepted(row)


def _stamp(rule: RuleEntry) -> RuleStamp:
    return RuleStamp(rule.rule_id, rule.name, rule.settings.max_per_day, rule.settings.max_total)


def _by_origin(links: Iterable[TraceLink]) -> dict[tuple[str, str], dict[str, str]]:
    """Record ids by trace id, for each dataset and rule."""
    groups: dict[tuple[str, str], dict[str, str]] = {}
    for link in links:
        groups.setdefault((link.dataset_id, link.rule_id), {})[link.trace_id] = link.record_id
    return groups
