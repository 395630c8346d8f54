"""Capture rules: saving, previewing and backfilling."""

import uuid
from collections import Counter
from dataclasses import dataclass

from msgspec.structs import asdict

from evalog.formats.traces.to_records.mapping import check_mapping
from evalog.projections.datasets.rows import CommitRow
from evalog.projections.filters.sql import IDS_PER_QUERY
from evalog.projections.traces.outcomes import rule_counts, tally
from evalog.projections.traces.search import TraceSortKey
from evalog.schemas.api import traces as api
from evalog.schemas.errors import NotFoundError, PermissionDeniedError
from evalog.schemas.events.access import Level
from evalog.schemas.events.catalog import CaptureRuleDeleted, CaptureRuleSaved
from evalog.schemas.names import check_name, now_ms, parse_moment, to_datetime
from evalog.schemas.sequences import batches
from evalog.server.access.caller import Caller
from evalog.server.access.delegation import ReadScope, owners_visibility
from evalog.server.access.rights import Rights
from evalog.server.capture.capturer import Capturer
from evalog.server.capture.catalog import CaptureRuleCatalog, RuleEntry
from evalog.server.capture.reactor import report, rule_query
from evalog.server.capture.splitting import check_rule_splits
from evalog.server.datasets.catalog import DatasetCatalog
from evalog.server.datasets.service import Datasets
from evalog.server.datasets.writing.previews import PreviewRoom
from evalog.server.datasets.writing.trace_matching import CLASH_REASON
from evalog.server.datasets.writing.trace_records import redactor_for
from evalog.server.traces.service import Traces, trace_query
from evalog.server.wiring import Service
from evalog.streams.catalog.folding import Catalog
from evalog.streams.logs.base import TRACES
from evalog.streams.processors.running import Processors

_BACKFILL_PAGE = 20_000


@dataclass
class CaptureRules(Service):
    _catalog: Catalog
    _processors: Processors
    _capturer: Capturer
    _datasets: Datasets
    _traces: Traces
    _rights: Rights

    def _info(self, rule: RuleEntry) -> api.RuleInfo:
        catalog = self._catalog.state
        dataset = catalog[DatasetCatalog].find(rule.dataset_id)
        deleted = f"its dataset {dataset.name!r} is deleted" if dataset.deleted else None
        return api.RuleInfo(
            rule_id=rule.rule_id,
            revision=rule.revision,
            name=rule.name,
            dataset_id=rule.dataset_id,
            dataset=dataset.name,
            settings=rule.settings,
            create_time=to_datetime(rule.created),
            created_by=rule.created_by,
            blocked=deleted or catalog[CaptureRuleCatalog].why_blocked(rule),
            last_pause=rule.last_pause,
        )

    def _may_see(self, rule: RuleEntry) -> bool:
        catalog = self._catalog.state
        return catalog[DatasetCatalog].find(rule.dataset_id).is_readable_with(
            self._rights
        ) and rule.scope.is_covered_by(catalog, self._rights)

    def _rule(self, name_or_id: str, level: Level = "read") -> RuleEntry:
        """Finds a rule, and requires the caller to have the level on its dataset."""
        return self._allowed(self._catalog.current()[CaptureRuleCatalog].find(name_or_id), name_or_id, level)

    def _allowed(self, rule: RuleEntry, name_or_id: str, level: Level) -> RuleEntry:
        if not self._may_see(rule):
            raise NotFoundError(f"there is no capture rule {name_or_id!r}")
        self._datasets.entry(rule.dataset_id, level)
        return rule

    def all(self) -> list[api.RuleInfo]:
        return [
            self._info(rule)
            for rule in self._catalog.current()[CaptureRuleCatalog].live()
            if self._may_see(rule)
        ]

    def get(self, name_or_id: str) -> api.RuleInfo:
        return self._info(self._rule(name_or_id))

    def _check(self, settings: api.RuleSettings) -> str:
        """Returns the settings as JSON. The filter is also run, since one that failed would hold up every rule."""
        text = settings.to_stored().to_json()
        check_mapping(settings.mapping)
        if isinstance(settings.splits, dict):
            check_rule_splits(settings.splits, settings.mapping)
        redactor_for(tuple(settings.redact_patterns))
        self._traces.searcher().try_out(rule_query(settings))
        return text

    def save(self, caller: Caller, rule: api.SaveRule) -> api.RuleInfo:
        rule_id = rule.rule_id or f"r-{uuid.uuid4().hex}"
        catalog = self._catalog.current()
        dataset_id = self._datasets.entry(rule.dataset, "write").dataset_id
        # A rule whose dataset was deleted can still be paused.
        if old := catalog[CaptureRuleCatalog].with_id(rule_id):
            self._allowed(old, rule_id, "write")
        else:
            catalog[DatasetCatalog].find_live(dataset_id)
        ReadScope.of_rule(old.owner if old else self._rights.principal, rule.settings).require(
            catalog, self._rights, "read"
        )
        event = CaptureRuleSaved(
            rule_id=rule_id,
            revision=(rule.revision or 0) + 1,
            name=check_name(rule.name, "the rule's name"),
            dataset_id=dataset_id,
            settings=self._check(rule.settings),
            time=now_ms(),
            actor=caller.actor,
        )
        saved = self._catalog.submit(event)[CaptureRuleCatalog].with_id(rule_id)
        assert saved
        return self._info(saved)

    def delete(self, caller: Caller, rule_id: str) -> None:
        if rule := self._catalog.current()[CaptureRuleCatalog].with_id(rule_id):
            self._allowed(rule, rule_id, "write")
        self._catalog.submit(CaptureRuleDeleted(rule_id, time=now_ms(), actor=caller.actor))

    def counts(self, rule_id: str) -> api.RuleCounts:
        [counts] = rule_counts(self._processors.readable(TRACES), [self._rule(rule_id).rule_id]).values()
        return counts

    def all_counts(self) -> dict[str, api.RuleCounts]:
        return rule_counts(self._processors.readable(TRACES), [rule.rule_id for rule in self.all()])

    def preview(self, request: api.PreviewRequest) -> list[api.PreviewItem]:
        """What the rule would do with the newest traces that match. Nothing is stored."""
        ReadScope.of_rule(self._rights.principal, request.settings).require(
            self._catalog.state, self._rights, "read"
        )
        self._check(request.settings)
        head = self._datasets.open(request.dataset).head if request.dataset else CommitRow.empty("")
        query = rule_query(request.settings, trace_query(since=request.since).since)
        trace_ids = [trace_id for _, trace_id in self._traces.searcher().settled(query, None, request.limit)]
        visibility, room, items = self._traces.visibility(), PreviewRoom(), []
        for plan in self._capturer.plan(
            request.settings, request.rule_id or "", head, trace_ids[::-1], visibility
        ):
            record = plan.made.record if plan.made else None
            is_shown = record is None or room.takes(record)
            items.append(
                api.PreviewItem(
                    trace_id=plan.trace_id,
                    result=plan.result,
                    record=record if is_shown else None,
                    reason=CLASH_REASON if plan.result == "clashed" else plan.reason,
                    record_left_out=not is_shown,
                )
            )
        return items[::-1]

    def backfill(self, rule_id: str, request: api.BackfillRequest) -> api.BackfillCounts:
        """Applies the rule to the traces that started in the range, oldest first. Repeating it is harmless."""
        rule = self._rule(rule_id, "write")
        if cause := self._catalog.state[CaptureRuleCatalog].why_blocked(rule):
            raise PermissionDeniedError(f"the rule acts as its owner, and {cause}")
        self._datasets.open_live(rule.dataset_id, "write")
        bounds = trace_query(since=request.since, until=request.until)
        query, search = rule_query(rule.settings, bounds.since, bounds.until), self._traces.searcher()
        query = query._replace(visibility=owners_visibility(self._catalog.state, rule.owner))
        if request.changed_since:
            query = query._replace(changed_since=parse_moment(request.changed_since))
        found: list[TraceSortKey] = []
        while page := search.settled(query, found[-1] if found else None, _BACKFILL_PAGE):
            found += page
        results: Counter[tuple[str, str]] = Counter()
        offsets: dict[int, int] = {}
        added = updated = 0
        for some in batches([trace_id for _, trace_id in reversed(found)], IDS_PER_QUERY):
            for outcomes, commits in self._capturer.capture([(rule, some)]):
                added += sum(row.added for row in commits)
                updated += sum(row.updated for row in commits)
                offsets |= report(self._processors.topic(TRACES), outcomes)
                results.update((outcome.result, outcome.reason) for outcome in outcomes)
        self._traces.wait_until_visible(offsets)
        counts = tally((result, reason, number) for (result, reason), number in results.items())
        return api.BackfillCounts(
            **asdict(counts), added=added, already_captured=counts.captured - added, updated=updated
        )
