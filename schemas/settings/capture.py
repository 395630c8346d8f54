"""The `settings` of a CaptureRuleSaved event."""

from typing import Any

import msgspec

from evalog.schemas.settings.base import StoredSettings


class RecordMappingV1(msgspec.Struct, kw_only=True):
    inputs: dict[str, Any] | None = None
    expectations: dict[str, Any] = {}
    tags: dict[str, Any] = {}
    span: str | None = None


class CaptureSettingsV1(StoredSettings, kw_only=True):
    filter: str | None = None
    experiment: str | None = None
    sample_rate: float = 1.0
    mapping: RecordMappingV1 = msgspec.field(default_factory=RecordMappingV1)
    max_per_day: int | None = None
    max_total: int | None = None
    redact: bool = True
    redact_patterns: list[str] = []
    splits: dict[str, float] | None = None
    paused: bool = False
