"""The `settings` of PanelSaved and AlertSaved events."""

from typing import Literal

from evalog.schemas.settings.base import StoredSettings


class PanelSettingsV1(StoredSettings, kw_only=True):
    title: str
    metric: str
    aggregate: str | None = None
    filter: str | None = None
    group_by: str | None = None
    chart: Literal["line", "bar"] = "line"


class AlertSettingsV1(StoredSettings, kw_only=True):
    metric: str
    aggregate: str | None = None
    operator: Literal[">", ">=", "<", "<="] = ">"
    threshold: float
    window: str = "5m"
    filter: str | None = None
    experiment: str | None = None
    recover_after: str = "1m"
    paused: bool = False
