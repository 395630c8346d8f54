"""Alerts. Saving or deleting one that has a webhook needs the right "run_code", since the server calls its URL."""

import uuid
from typing import Any, Self

from msgspec.structs import asdict

from evalog.schemas.api.monitoring import AlertChange, AlertInfo, AlertReading, AlertSettings, Operator
from evalog.sdk.client import Client, current_client
from evalog.sdk.owner import owner_client


def _client(has_webhook: bool) -> Client:
    return owner_client() if has_webhook else current_client()


class Alert:
    """An alert on a metric.

    Its attributes show what the last call read or changed; `refresh` reads them again.
    """

    def __init__(self, info: AlertInfo) -> None:
        self.info = info
        self.alert_id = info.alert_id

    def __repr__(self) -> str:
        problems = (self.info.warning, self.info.delivery_error)
        return f"<Alert {self.name}: {'; '.join(filter(None, (self.info.condition, *problems)))}>"

    @property
    def name(self) -> str:
        return self.info.name

    @property
    def settings(self) -> AlertSettings:
        return self.info.settings

    @property
    def firing(self) -> bool:
        return self.info.firing

    def refresh(self) -> Self:
        """Reads the alert from the server again, and returns it."""
        self.info = get_alert(self.alert_id).info
        return self

    def reading(self) -> AlertReading:
        """Returns the current `value` and, if the window has no data or has `unpriced_calls`, a `note` on that."""
        return current_client().get(f"/alerts/{self.alert_id}/reading", AlertReading)

    def value(self) -> float | None:
        """Returns the metric over the alert's window. With no data, a count or a sum is 0 and anything else None."""
        return self.reading().value

    def history(self) -> list[AlertChange]:
        """Returns the alert's firings and recoveries, newest first, each with the outcome of its notification."""
        return current_client().get(f"/alerts/{self.alert_id}/history", list[AlertChange])

    def update(self, *, name: str | None = None, webhook: str | None = None, **settings: Any) -> None:
        """Changes the given settings and keeps the others. `webhook=""` removes the webhook."""
        alert = {
            "alert_id": self.alert_id,
            "revision": self.info.revision,
            "name": self.name if name is None else name,
            "settings": asdict(self.settings) | settings,
            "webhook": webhook,
        }
        self.info = _client(bool(webhook) or self.info.has_webhook).post("/alerts", AlertInfo, alert)

    def pause(self) -> None:
        """Stops checking the alert until `resume` is called."""
        self.update(paused=True)

    def resume(self) -> None:
        """Starts checking the alert again."""
        self.update(paused=False)

    def delete(self) -> None:
        """Deletes the alert and its history."""
        _client(self.info.has_webhook).call("DELETE", f"/alerts/{self.alert_id}", type(None))


def create_alert(
    name: str,
    metric: str,
    operator: Operator,
    threshold: float,
    *,
    webhook: str | None = None,
    **settings: Any,
) -> Alert:
    """Creates an alert that fires while the metric, taken over a window of time, is past the threshold.

    The threshold of a rate is a fraction, so 0.05 is 5%. `settings` are the other fields of AlertSettings.
    """
    alert = {
        "alert_id": f"al-{uuid.uuid4().hex}",
        "name": name,
        "settings": {"metric": metric, "operator": operator, "threshold": threshold, **settings},
        "webhook": webhook,
    }
    return Alert(_client(bool(webhook)).post("/alerts", AlertInfo, alert))


def get_alert(name: str) -> Alert:
    """Returns the alert with this name or id. If several experiments use the name, give "EXPERIMENT/NAME"."""
    return Alert(current_client().get("/alerts/find", AlertInfo, name=name))


def list_alerts() -> list[Alert]:
    """Returns the alerts that you can see."""
    return [Alert(info) for info in current_client().get("/alerts", list[AlertInfo])]
