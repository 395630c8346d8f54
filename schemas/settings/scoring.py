"""The `settings` of a ScoringRuleCreated event."""

from typing import Any

from evalog.schemas.settings.base import StoredSettings


class ScoringSettingsV1(StoredSettings, kw_only=True):
    flow: str
    variant: str | None = None
    filter: str | None = None
    experiment: str | None = None
    sample_rate: float = 0.1
    connection: str | None = None
    model: str | None = None
    column_mapping: dict[str, Any] = {}
    redact_patterns: list[str] = []
    concurrency: int = 4
    timeout: float = 120
