"""The reactor that evaluates alerts and delivers their changes. What it has done is all in the catalog."""

import operator
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache, partial

from evalog.schemas.api.monitoring import AlertChange
from evalog.schemas.errors import ConflictError, InvalidInputError, NotFoundError, UnavailableError
from evalog.schemas.events.base import Actor
from evalog.schemas.events.monitoring import AlertChanged, AlertDeliveryTried, SealedWebhook
from evalog.schemas.names import now_ms, parse_duration, to_ms
from evalog.server.access.delegation import alert_obstacle, owners_visibility, webhook_obstacle
from evalog.server.alerts import webhooks
from evalog.server.alerts.catalog import AlertEntry
from evalog.server.alerts.service import value_at
from evalog.server.connections.vault import Vault
from evalog.server.dashboards.meter import Meter, topic_of
from evalog.streams.installation import Installation
from evalog.streams.processors.watermark import Watermark
from evalog.streams.reactors.base import Loop

_EVALUATE_SECONDS = 1
# An alert waits this many times as long as its query took, so a costly one cannot crowd out ingest.
_REST_FACTOR = 20
_FAILED_SECONDS = 15
_STALE_MS = 30_000
_DELIVER_SECONDS = 0.25
_DELIVERIES_AT_ONCE = 8
_LONGEST_RETRY_SECONDS = 900
# About a day.
_ATTEMPTS = 100
_ACTOR = Actor("alerts", verified=True)
_OPERATORS = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}


class Evaluator:
    """Judges each window as of the watermark, so data that has yet to be processed is never taken for none."""

    def __init__(self, installation: Installation) -> None:
        self._installation = installation
        # One for each topic, so that a long import of records holds up no alert on traces.
        self._watermarks = cache(partial(Watermark, installation.log))
        # Both are by id and revision.
        self._due: dict[tuple[str, int], float] = {}
        self._clear_since: dict[tuple[str, int], int] = {}

    def step(self) -> None:
        catalog = self._installation.catalog.state
        entries = [
            each
            for each in catalog.alerts.all()
            if not (each.info.settings.paused or alert_obstacle(catalog, each))
        ]
        if not (entries and self._installation.leads()):
            self._clear_since.clear()
            return
        tables = self._installation.table_sets.current
        topics = {topic_of(entry.info.settings.metric) for entry in entries}
        complete_until = {topic: self._watermarks(topic).read(tables).complete_until for topic in topics}
        for entry in entries:
            info = entry.info
            key, as_of = (info.alert_id, info.revision), complete_until[topic_of(info.settings.metric)]
            if as_of is None or now_ms() - as_of > _STALE_MS:
                self._clear_since.pop(key, None)
            elif as_of >= to_ms(info.update_time) and (started := time.monotonic()) >= self._due.get(key, 0):
                # If this one fails, the next step goes on to the others.
                self._due[key] = started + _FAILED_SECONDS
                meter = Meter(self._installation, tables, owners_visibility(catalog, entry.owner))
                self._judge(entry, value_at(meter, info.settings, as_of), as_of)
                self._due[key] = started + _REST_FACTOR * min(time.monotonic() - started, 1)

    def _judge(self, entry: AlertEntry, value: float | None, as_of: int) -> None:
        """No data is no evidence either way, so it changes nothing."""
        info, settings = entry.info, entry.info.settings
        key = (info.alert_id, info.revision)
        if (
            value is None
            or (firing := _OPERATORS[settings.operator](value, settings.threshold)) == info.firing
        ):
            self._clear_since.pop(key, None)
            return
        if not firing:
            clear_for = as_of - self._clear_since.setdefault(key, as_of)
            if clear_for < 1000 * parse_duration(settings.recover_after).total_seconds():
                return
            del self._clear_since[key]
        change = (entry.next_number, info.revision, firing, float(value))
        # The alert was edited or deleted meanwhile, or another process has reported this change.
        with suppress(ConflictError, NotFoundError):
            self._installation.catalog.submit(
                AlertChanged(*change, alert_id=info.alert_id, time=now_ms(), actor=_ACTOR)
            )


class Courier:
    """Posts first and records the attempt after, so a crash may repeat a notification but never loses one."""

    def __init__(self, installation: Installation, vault: Vault, senders: ThreadPoolExecutor) -> None:
        self._installation = installation
        self._vault = vault
        self._senders = senders
        self._under_way: dict[str, Future[AlertDeliveryTried]] = {}

    def step(self) -> None:
        catalog = self._installation.catalog
        self.record_attempts()
        if not (any(each.undelivered for each in catalog.state.alerts.all()) and self._installation.leads()):
            return
        # The process that led before this one may have just delivered it.
        for entry in catalog.current().alerts.all():
            alert_id, change = entry.info.alert_id, entry.undelivered
            if change and entry.webhook and alert_id not in self._under_way and _is_due(entry, change):
                self._under_way[alert_id] = self._senders.submit(
                    self._attempt, alert_id, entry.webhook, change, webhook_obstacle(catalog.state, entry)
                )

    def record_attempts(self) -> None:
        """An outcome is held until the log takes it, so an outage of the log repeats no call."""
        for alert_id, attempt in list(self._under_way.items()):
            if attempt.done():
                if not attempt.cancelled():
                    with suppress(NotFoundError):
                        self._installation.catalog.submit(attempt.result())
                del self._under_way[alert_id]

    def _attempt(
        self, alert_id: str, webhook: SealedWebhook, change: AlertChange, obstacle: str | None
    ) -> AlertDeliveryTried:
        try:
            error = obstacle or webhooks.post(webhooks.unseal(self._vault, alert_id, webhook), change)
        except (ConflictError, InvalidInputError) as refusal:
            error = str(refusal)
        attempt = change.attempts + 1
        outcome = (change.number, attempt, error, attempt >= _ATTEMPTS)
        return AlertDeliveryTried(*outcome, alert_id=alert_id, time=now_ms(), actor=_ACTOR)


def _is_due(entry: AlertEntry, change: AlertChange) -> bool:
    """Saving the alert, as when its URL is corrected, cuts the wait short."""
    if change.attempt_time is None or entry.info.update_time > change.attempt_time:
        return True
    wait = min(1 << (change.attempts - 1), _LONGEST_RETRY_SECONDS)
    return now_ms() >= to_ms(change.attempt_time) + 1000 * wait


@contextmanager
def alerting(installation: Installation, vault: Vault) -> Iterator[None]:
    """Delivery has threads of its own, so a slow receiver delays no evaluation and no other alert."""
    stopping, senders = threading.Event(), ThreadPoolExecutor(_DELIVERIES_AT_ONCE, "webhook")
    courier = Courier(installation, vault, senders)
    loops = [
        Loop("alerts", Evaluator(installation).step, _EVALUATE_SECONDS, stopping),
        Loop("webhooks", courier.step, _DELIVER_SECONDS, stopping),
    ]
    for loop in loops:
        loop.start()
        installation.loops.append(loop)
    try:
        yield
    finally:
        stopping.set()
        for loop in loops:
            loop.join()
        senders.shutdown(cancel_futures=True)
        with suppress(UnavailableError):
            courier.record_attempts()
