"""Working out what a rule would do with traces.

The fold keeps capture's promises. Looking ahead here gives previews, and spares the log what would change nothing.
"""

from collections.abc import Iterable, Mapping
from contextlib import suppress

import msgspec

from evalog.formats.traces.mapping import UnmappableTrace
from evalog.projections.clickhouse import Database
from evalog.projections.datasets.content import content_of, recaptured
from evalog.projections.datasets.copies import TraceLink
from evalog.projections.datasets.revisions import Revisions, live
from evalog.projections.datasets.rows import CaptureTally, CommitRow
from evalog.schemas.api.traces import RuleSettings
from evalog.schemas.errors import InvalidInputError, TooLargeError
from evalog.schemas.events.datasets import RecordChange
from evalog.schemas.events.traces import CaptureResult
from evalog.schemas.names import DAY_MS, now_ms
from evalog.schemas.records import RecordInput
from evalog.schemas.traces import Trace
from evalog.schemas.values import loads
from evalog.streams.catalog_state import CatalogState
from evalog.streams.json_schemas import SchemaViolation, check_against
from evalog.streams.reactors.base import is_sampled
from evalog.streams.trace_records import TraceRecords


class Planned(msgspec.Struct):
    """What is expected to become of a trace. `change` is None when there is nothing to append."""

    trace_id: str
    result: CaptureResult
    reason: str = ""
    record: RecordInput | None = None
    change: RecordChange | None = None


def _reason(error: InvalidInputError) -> str:
    """Reasons are counted and kept, so they hold nothing of the trace."""
    if isinstance(error, SchemaViolation):
        return str(error.details["rule"])
    if isinstance(error, TooLargeError):
        return "the record would be too large"
    return (
        str(error) if isinstance(error, UnmappableTrace) else "the mapping makes a record of the wrong shape"
    )


class Planner:
    """Plans for one rule's settings and one dataset's head."""

    def __init__(
        self, database: Database, catalog: CatalogState, head: CommitRow, settings: RuleSettings
    ) -> None:
        self._database = database
        self._head = head
        self._settings = settings
        self._records = TraceRecords(catalog, head.dataset_id, settings.redact_patterns, settings.redact)

    def captures(
        self, rule_id: str, trace_ids: Iterable[str], traces: Mapping[str, Trace], links: Iterable[TraceLink]
    ) -> list[Planned]:
        """`traces` and `links` cover at least the traces that are sampled."""
        record_ids = {
            link.trace_id: link.record_id for link in links if link.dataset_id == self._head.dataset_id
        }
        plans = [
            self._plan(trace_id, traces.get(trace_id), record_ids.get(trace_id)) for trace_id in trace_ids
        ]
        tally = self._head.read_state().captured.get(rule_id, CaptureTally()).on(now_ms() // DAY_MS)
        self._look_ahead(plans, tally.room(self._settings.max_per_day, self._settings.max_total))
        return plans

    def expectations(self, traces: Mapping[str, Trace], record_ids: Mapping[str, str]) -> list[Planned]:
        """For traces that are already part of a record, given by trace id."""
        plans = []
        for trace_id, record_id in record_ids.items():
            with suppress(InvalidInputError):
                plans.append(
                    Planned(
                        trace_id, "duplicate", "", *self._records.expectations(traces[trace_id], record_id)
                    )
                )
        self._look_ahead(plans, 0)
        return plans

    def _plan(self, trace_id: str, trace: Trace | None, record_id: str | None) -> Planned:
        if not is_sampled(trace_id, self._settings.sample_rate):
            return Planned(trace_id, "sampled_out")
        if trace is None:
            return Planned(trace_id, "unmappable", "the trace is gone")
        try:
            # Late spans may change what a trace maps to, but it never makes a second record.
            if record_id:
                return Planned(trace_id, "duplicate", "", *self._records.expectations(trace, record_id))
            return Planned(trace_id, "duplicate", "", *self._records.record(trace, self._settings.mapping))
        except InvalidInputError as error:
            return Planned(trace_id, "unmappable", _reason(error))

    def _look_ahead(self, plans: list[Planned], room: float) -> None:
        state = self._head.read_state()
        changes = [plan.change for plan in plans if plan.change]
        index = Revisions.at_head(self._database, self._head).matching(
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
