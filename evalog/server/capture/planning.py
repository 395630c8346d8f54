"""Working out what a rule would do with traces.

The dataset's fold has the final say on duplicates and caps. Predicting its decision here gives previews, and keeps
changes that would have no effect out of the log.
"""

import logging
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

import msgspec

from evalog.formats.traces.to_records.mapping import UnmappableTrace
from evalog.projections.datasets.copies import TraceLink, links_at
from evalog.projections.datasets.folding.content import content_of, recaptured
from evalog.projections.datasets.revisions import Revisions, live
from evalog.projections.datasets.rows import CaptureTally, CommitRow
from evalog.projections.storage.clickhouse import Database
from evalog.schemas.api.traces import RuleSettings
from evalog.schemas.errors import InvalidInputError, TooLargeError
from evalog.schemas.events.datasets import RecordChange
from evalog.schemas.events.traces import CaptureResult
from evalog.schemas.names import DAY_MS, now_ms
from evalog.schemas.records import RecordInput
from evalog.schemas.traces import RecordMapping, Trace
from evalog.schemas.values import loads
from evalog.server.datasets.writing.json_schemas import SchemaViolation, check_against
from evalog.server.datasets.writing.trace_records import TraceRecords
from evalog.streams.catalog.state import CatalogState
from evalog.streams.reactors.settled_traces import is_sampled

logger = logging.getLogger(__name__)


class PlannedCapture(msgspec.Struct):
    """What is expected to become of a trace. `change` is None when there is nothing to append."""

    trace_id: str
    result: CaptureResult
    reason: str = ""
    record: RecordInput | None = None
    change: RecordChange | None = None


@contextmanager
def _as_unmappable(plan: PlannedCapture) -> Iterator[None]:
    """Turns an error in the block into the outcome "unmappable", so that one trace does not hold up the rest.

    The reason is stored and counted, so it must never quote the trace.
    """
    try:
        yield
        return
    except SchemaViolation as error:
        plan.reason = str(error.details["rule"])
    except TooLargeError:
        plan.reason = "the record would be too large"
    except UnmappableTrace as error:
        plan.reason = str(error)
    except InvalidInputError:
        plan.reason = "the mapping makes a record of the wrong shape"
    except Exception:
        logger.exception("the trace %s could not be mapped", plan.trace_id)
        plan.reason = "evalog met an unexpected error; the server's log has the details"
    plan.result = "unmappable"


class CapturePlanner:
    """Makes plans with one rule's settings, for a dataset as it is at the commit `head`."""

    def __init__(
        self, database: Database, catalog: CatalogState, head: CommitRow, settings: RuleSettings
    ) -> None:
        self._database = database
        self._head = head
        self._settings = settings
        self._records = TraceRecords(catalog, head.dataset_id, settings.redact_patterns, settings.redact)

    def captures(
        self, rule_id: str, trace_ids: Iterable[str], traces: Mapping[str, Trace], links: Iterable[TraceLink]
    ) -> list[PlannedCapture]:
        """`traces` and `links` cover at least the traces that are sampled."""
        settings, linked = self._settings, links_at(self._head, links)
        plans = []
        for trace_id in trace_ids:
            if not is_sampled(trace_id, settings.sample_rate):
                plans.append(PlannedCapture(trace_id, "sampled_out"))
            elif trace := traces.get(trace_id):
                plans.append(self._plan(trace, linked.get(trace_id), settings.mapping))
            else:
                plans.append(PlannedCapture(trace_id, "unmappable", "the trace is gone"))
        tally = self._head.read_state().captured.get(rule_id, CaptureTally()).on(now_ms() // DAY_MS)
        return self._predicted(plans, linked, tally.room(settings.max_per_day, settings.max_total))

    def follow_ups(self, traces: Iterable[Trace], links: Iterable[TraceLink]) -> list[PlannedCapture]:
        """Plans what each trace adds to the record that it is linked to, or else to the one with its inputs."""
        linked = links_at(self._head, links)
        plans = [self._plan(trace, linked.get(trace.trace_id), self._settings.mapping) for trace in traces]
        return self._predicted(plans, linked, 0)

    def _plan(self, trace: Trace, links: list[TraceLink] | None, mapping: RecordMapping) -> PlannedCapture:
        with _as_unmappable(plan := PlannedCapture(trace.trace_id, "duplicate")):
            # Late spans may change what a trace maps to, but it never makes a second record.
            made = (
                self._records.follow_up(trace, links, mapping)
                if links
                else self._records.record(trace, mapping)
            )
            plan.record, plan.change = made
        return plan

    def _predicted(
        self, plans: list[PlannedCapture], linked: Mapping[str, list[TraceLink]], room: float
    ) -> list[PlannedCapture]:
        state = self._head.read_state()
        index = Revisions.at_head(self._database, self._head).matching(
            [plan.change for plan in plans if plan.change]
        )
        new: set[bytes] = set()
        for plan in plans:
            if not (plan.change and plan.change.evidence and plan.record):
                continue
            change, evidence, plan.change = plan.change, plan.change.evidence, None
            with _as_unmappable(plan):
                if old := live(index.find(change)):
                    if (after := recaptured(content_of(old), change)).hash != old.content_hash:
                        check_against(state, None, loads(after.expectations))
                        plan.change = change
                    elif change.record_id and linked[plan.trace_id][-1].copy_hash != evidence.copy_hash:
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
        return plans
