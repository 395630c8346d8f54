"""The `setup` of a RunStarted event, and the `report` of a RunReported event."""

from typing import Any, Literal

import msgspec

from evalog.schemas.settings.base import StoredSettings

_Direction = Literal["higher", "lower"]
_Metrics = dict[str, int | float | None]


class DatasetUseV1(msgspec.Struct, kw_only=True):
    dataset_id: str
    version: int | None = None
    name: str = ""
    digest: str = ""
    verified: bool = True
    filter: str | None = None


class VersionStateV1(msgspec.Struct, kw_only=True):
    chain: str
    records: int


class FlowUseV1(msgspec.Struct, kw_only=True):
    name: str
    digest: str = ""
    path: str = ""
    variant: str | None = None
    column_mapping: dict[str, Any] = {}
    join_on: list[str] = []
    connection: str | None = None
    model: str | None = None
    overrides: dict[str, dict[str, Any]] = {}
    environment_variables: list[str] = []


class ProvenanceV1(msgspec.Struct, kw_only=True):
    git_commit: str | None = None
    git_branch: str | None = None
    git_dirty: bool | None = None
    scorers: dict[str, str] = {}
    records: int | None = None
    python: str = ""
    evalog: str = ""


class ModelUsageV1(msgspec.Struct, kw_only=True):
    models: list[str] = []
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None
    unpriced_calls: int = 0


class RunSetupV1(StoredSettings, kw_only=True):
    name: str
    experiment: str | None = None
    dataset: DatasetUseV1 | None = None
    dataset_state: VersionStateV1 | None = None
    data: str | None = None
    split: str | None = None
    trials: int = 1
    app: str | None = None
    flow: FlowUseV1 | None = None
    scorers: list[str] = []
    provenance: ProvenanceV1 | None = None
    base_run_id: str | None = None
    base_run_seal: str | None = None
    resumed_from: str | None = None
    planned_lines: int | None = None
    warnings: list[str] = []
    tags: dict[str, str] = {}
    directions: dict[str, _Direction] = {}
    lease_seconds: float | None = 3600


class LineCountsV1(msgspec.Struct, kw_only=True):
    completed: int = 0
    failed: int = 0
    skipped: int = 0


class RunReportV1(StoredSettings, kw_only=True, omit_defaults=True):
    tags: dict[str, str | None] = {}
    metrics: _Metrics = {}
    variant_metrics: dict[str, _Metrics] = {}
    directions: dict[str, _Direction] = {}
    scorer_counts: dict[str, LineCountsV1] = {}
    dataset: DatasetUseV1 | None = None
    dataset_state: VersionStateV1 | None = None
    usage: dict[Literal["app", "scorers", "flow", "flow_scorers"], ModelUsageV1] = {}
    nan_counts: dict[str, int] = {}
    warnings: list[str] = []


class SealedRunV1(msgspec.Struct, kw_only=True):
    """All that a seal covers besides the lines. `setup` and `results` are as the run ended, without tags."""

    run_id: str
    status: str
    start_time: int
    end_time: int
    created_by: str
    created_by_verified: bool
    origin: str
    counts: LineCountsV1
    setup: RunSetupV1
    results: RunReportV1
