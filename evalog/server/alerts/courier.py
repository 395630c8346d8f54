"""The reactor that delivers the firings and recoveries of alerts to their webhooks."""

from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

from evalog.schemas.api.monitoring import AlertChange
from evalog.schemas.errors import ConflictError, InvalidInputError, NotFoundError, UnavailableError
from evalog.schemas.events.monitoring import AlertDeliveryTried, SealedWebhook
from evalog.schemas.names import now_ms, to_ms
from evalog.server.alerts import webhooks
from evalog.server.alerts.catalog import AlertCatalog, AlertEntry
from evalog.server.alerts.evaluator import ALERTS_ACTOR
from evalog.server.connections.vault import Vault
from evalog.streams.catalog.folding import Catalog
from evalog.streams.processors.running import Processors
from evalog.streams.reactors.reactor import Reactor

_DELIVERIES_AT_ONCE = 8
_LONGEST_RETRY_SECONDS = 900
# This many attempts take about a day.
_ATTEMPTS = 100


class Courier(Reactor):
    """Posts first and records the attempt after, so a crash may repeat a notification but never loses one."""

    name = "webhooks"
    pause_seconds = 0.25

    def __init__(self, catalog: Catalog, processors: Processors, vault: Vault) -> None:
        self._catalog = catalog
        self._processors = processors
        self._vault = vault
        # Deliveries have threads of their own, so that a slow receiver delays no other alert.
        self._senders = ThreadPoolExecutor(_DELIVERIES_AT_ONCE, "webhook")
        self._under_way: dict[str, Future[AlertDeliveryTried]] = {}

    def close(self) -> None:
        self._senders.shutdown(cancel_futures=True)
        with suppress(UnavailableError):
            self._record_attempts()

    def step(self) -> None:
        catalog = self._catalog
        self._record_attempts()
        if not (
            any(each.undelivered for each in catalog.state[AlertCatalog].all()) and self._processors.leads()
        ):
            return
        # The process that led before this one may have just delivered it.
        for entry in catalog.current()[AlertCatalog].all():
            alert_id, change = entry.info.alert_id, entry.undelivered
            if change and entry.webhook and alert_id not in self._under_way and _is_due(entry, change):
                self._under_way[alert_id] = self._senders.submit(
                    self._attempt,
                    alert_id,
                    entry.webhook,
                    change,
                    catalog.state[AlertCatalog].why_webhook_is_blocked(entry),
                )

    def _record_attempts(self) -> None:
        """An outcome is held until the log takes it, so an outage of the log repeats no call."""
        for alert_id, attempt in list(self._under_way.items()):
            if attempt.done():
                if not attempt.cancelled():
                    with suppress(NotFoundError):
                        self._catalog.submit(attempt.result())
                del self._under_way[alert_id]

    def _attempt(
        self, alert_id: str, webhook: SealedWebhook, change: AlertChange, blocked: str | None
    ) -> AlertDeliveryTried:
        try:
            error = blocked or webhooks.post(webhooks.unseal(self._vault, alert_id, webhook), change)
        except (ConflictError, InvalidInputError) as refusal:
            error = str(refusal)
        attempt = change.attempts + 1
        return AlertDeliveryTried(
            number=change.number,
            attempt=attempt,
            error=error,
            last=attempt >= _ATTEMPTS,
            alert_id=alert_id,
            time=now_ms(),
            actor=ALERTS_ACTOR,
        )


def _is_due(entry: AlertEntry, change: AlertChange) -> bool:
    """Saving the alert, as when its URL is corrected, cuts the wait short."""
    if change.attempt_time is None or entry.info.update_time > change.attempt_time:
        return True
    wait = min(1 << (change.attempts - 1), _LONGEST_RETRY_SECONDS)
    return now_ms() >= to_ms(change.attempt_time) + 1000 * wait
