"""Scoring rules as the API shows them."""

from datetime import datetime
from typing import Annotated, Self

import msgspec
from msgspec import Meta

from evalog.schemas.api.runs import FlowFiles
from evalog.schemas.settings.scoring import ScoringSettingsV1
from evalog.schemas.values import JsonObject


class ScoringSettings(msgspec.Struct, forbid_unknown_fields=True, kw_only=True):
    """Which traces a rule scores, and with what. With no experiment, it looks at all its owner may write to."""

    flow: str
    variant: str | None = None
    filter: str | None = None
    experiment: str | None = None
    sample_rate: Annotated[float, Meta(ge=0, le=1)] = 0.1
    connection: str | None = None
    model: str | None = None
    # An input that is left out reads "${trace.NAME}", unless it is a setting with a default.
    column_mapping: JsonObject = {}
    redact_patterns: list[str] = []
    concurrency: Annotated[int, Meta(ge=1, le=256)] = 4
    timeout: Annotated[float, Meta(gt=0, le=3600)] = 120

    def to_stored(self) -> ScoringSettingsV1:
        return ScoringSettingsV1(
            flow=self.flow,
            variant=self.variant,
            filter=self.filter,
            experiment=self.experiment,
            sample_rate=self.sample_rate,
            connection=self.connection,
            model=self.model,
            column_mapping=self.column_mapping,
            redact_patterns=self.redact_patterns,
            concurrency=self.concurrency,
            timeout=self.timeout,
        )

    @classmethod
    def from_stored(cls, stored: ScoringSettingsV1) -> Self:
        return cls(
            flow=stored.flow,
            variant=stored.variant,
            filter=stored.filter,
            experiment=stored.experiment,
            sample_rate=stored.sample_rate,
            connection=stored.connection,
            model=stored.model,
            column_mapping=stored.column_mapping,
            redact_patterns=stored.redact_patterns,
            concurrency=stored.concurrency,
            timeout=stored.timeout,
        )


class NewScoringRule(msgspec.Struct, forbid_unknown_fields=True):
    """The flow is in `flow_files`, or is the saved flow `flow_id`, or else is the gallery's `settings.flow`.

    A client that makes `rule_id` can repeat the request.
    """

    name: str
    settings: ScoringSettings
    flow_files: FlowFiles | None = None
    flow_id: str | None = None
    flow_version: int | None = None
    rule_id: Annotated[str, Meta(pattern=r"^s-[0-9a-f]{32}\Z")] | None = None


class ScoringRuleInfo(msgspec.Struct, frozen=True):
    """It takes the traces that change from `active_since` on: its creation, or the end of its last pause."""

    rule_id: str
    name: str
    settings: ScoringSettings
    flow_digest: str
    score_names: list[str]
    create_time: datetime
    created_by: str
    active_since: datetime
    paused: bool = False
    # Why its owner's rights do not let it act now.
    blocked: str | None = None


class Pause(msgspec.Struct, forbid_unknown_fields=True):
    paused: bool


class ScoringCounts(msgspec.Struct):
    """Each sampled trace is counted once. `reasons` has the commonest causes of all but `scored`."""

    scored: int = 0
    failed: int = 0
    skipped: int = 0
    unmappable: int = 0
    reasons: dict[str, int] = {}
