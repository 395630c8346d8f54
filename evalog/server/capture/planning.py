"""Working out what a rule would do with traces.

The dataset's fold has the final say on duplicates and caps. Predicting its decision here gives previews, and keeps
changes that would have no effect out of the log.
"""

import logging
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

import msgspec

from evalog.formats.traces.to_records.mapping import UnmappableTrace
from evalog.projections.datasets.copies import TraceLink, links_at, whole_copies
from evalog.projections.datasets.rows import CaptureTally, CommitRow
from evalog.projections.storage.clickhouse import Database
from evalog.projections.visibility import Visibility
from evalog.schemas.api.traces import RuleSettings
from evalog.schemas.errors import InvalidInputError, TooLargeError
from evalog.schemas.events.datasets import RecordChange
from evalog.schemas.events.traces import CaptureResult
from evalog.schemas.names import DAY_MS, now_ms
from evalog.schemas.traces import Trace
from evalog.server.capture.renewing import only_new
from evalog.server.capture.splitting import give_splits
from evalog.server.datasets.writing.json_schemas import SchemaViolation
from evalog.server.datasets.writing.trace_matching import TraceMatcher
from evalog.server.datasets.writing.trace_records import TraceRecord, TraceRecords
from evalog.streams.catalog.state import CatalogState
from evalog.streams.reactors.settled_traces import is_sampled

logger = logging.getLogger(__name__)


class PlannedCapture(msgspec.Struct):
    """What is expected to become of a trace. `change` is None when there is nothing to append."""

    trace_id: str
    result: CaptureResult
    reason: str = ""
    made: TraceRecord | None = None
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
    """Plans one commit with one rule's settings, for a dataset as it is at the commit `head`."""

    def __init__(
        self,
        database: Database,
        catalog: CatalogState,
        head: CommitRow,
        settings: RuleSettings,
        matcher: TraceMatcher,
    ) -> None:
        self._database = database
        self._head = head
        self._settings = settings
        self._matcher = matcher
        self._records = TraceRecords(catalog, head.dataset_id, settings.redact_patterns, settings.redact)
        self._added = 0

    def captures(
        self, rule_id: str, trace_ids: Iterable[str], traces: Mapping[str, Trace], links: Iterable[TraceLink]
    ) -> list[PlannedCapture]:
        """`traces` and `links` cover at least the traces that are sampled. Each call goes on from the one before."""
        settings, linked = self._settings, links_at(self._head, links)
        plans = []
        for trace_id in trace_ids:
            if not is_sampled(trace_id, settings.sample_rate):
                plans.append(PlannedCapture(trace_id, "sampled_out"))
            elif trace := traces.get(trace_id):
                plans.append(self._plan(trace, linked.get(trace_id)))
            else:
                plans.append(PlannedCapture(trace_id, "unmappable", "the trace is gone"))
        tally = self._head.read_state().captured.get(rule_id, CaptureTally()).on(now_ms() // DAY_MS)
        self._predicted(plans, linked, tally.room(settings.max_per_day, settings.max_total))
        if settings.splits:
            added = [plan.made for plan in plans if plan.made and plan.result == "captured"]
            give_splits(self._database, self._head, settings.splits, added)
        return plans

    def follow_ups(self, traces: Iterable[Trace], links: Iterable[TraceLink]) -> list[PlannedCapture]:
        """Plans what each trace adds to the record that it is linked to, or else to the one with its inputs."""
        linked = links_at(self._head, links)
        return self._predicted([self._plan(trace, linked.get(trace.trace_id)) for trace in traces], linked, 0)

    def _plan(self, trace: Trace, links: list[TraceLink] | None) -> PlannedCapture:
        mapping = self._settings.mapping
        with _as_unmappable(plan := PlannedCapture(trace.trace_id, "duplicate")):
            # Late spans may change what a trace maps to, but it never makes a second record.
            plan.made = (
                self._records.follow_up(trace, links, mapping)
                if links
                else self._records.record(trace, mapping)
            )
        return plan

    def _predicted(
        self, plans: list[PlannedCapture], linked: Mapping[str, list[TraceLink]], room: float
    ) -> list[PlannedCapture]:
        self._matcher.look_up([plan.made for plan in plans if plan.made])
        renewals = []
        for plan in plans:
            if not (made := plan.made):
                continue
            with _as_unmappable(plan):
                was_held = self._matcher.was_held(made)
                match = self._matcher.match(made, may_add=self._added < room and not was_held)
                if match.result == "added":
                    self._added += 1
                    plan.result, plan.change = "captured", made.change
                elif match.result == "clashed":
                    plan.result = "clashed"
                elif match.result == "refused":
                    plan.result = "duplicate" if was_held else "capped"
                elif match.result != "gone" and made.change.record_id:
                    assert made.change.evidence
                    if match.changed or linked[plan.trace_id][-1].copy_hash != made.change.evidence.copy_hash:
                        renewals.append((plan, made.change, match.changed))
                elif match.changed:
                    plan.change = made.change
        of_dataset = Visibility(experiments=None, datasets=frozenset([self._head.dataset_id]))
        stored = whole_copies(self._database, [plan.trace_id for plan, _, _ in renewals], of_dataset)
        for plan, change, changed in renewals:
            with _as_unmappable(plan):
                plan.change = only_new(change, stored.get(plan.trace_id), changed)
        return plans
