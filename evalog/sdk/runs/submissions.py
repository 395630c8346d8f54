"""Checks the options of one flow run, and makes its plan and its pool of workers from them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Any

from evalog.evaluation.batch.plan import RunPlan
from evalog.evaluation.batch.sources import DatasetRecords, FileRows
from evalog.flows.execution.pool import DEFAULT_TIMEOUT, FlowPool
from evalog.flows.loading.flow import Flow, load_flow
from evalog.models.connections import Connection
from evalog.schemas.api.runs import FlowUse
from evalog.schemas.errors import InvalidInputError
from evalog.schemas.lines import LineResult
from evalog.schemas.sequences import listed
from evalog.sdk.administration.connections import connection_lookup
from evalog.sdk.runs.data import RunData, open_data
from evalog.user_code.limits import check_limits
from evalog.user_code.plain import to_plain

FlowSource = str | Path | Flow


@dataclass
class Submission:
    """One flow to run, with everything that `run` takes for it."""

    flow: FlowSource
    data: Any = None
    column_mapping: Mapping[str, Any] | None = None
    variant: str | None = None
    filter: str | None = None
    split: str | None = None
    join_on: str | Sequence[str] | None = None
    name: str | None = None
    experiment: str | None = None
    tags: Mapping[str, Any] | None = None
    # The connection and the model of every LLM and embedding node.
    connection: str | None = None
    model: str | None = None
    # Each entry maps a name that the flow uses to a Connection or, as in prompt flow, a node to its inputs.
    connections: Mapping[str, Connection | Mapping[str, Any]] = field(default_factory=dict)
    environment_variables: Mapping[str, Any] = field(default_factory=dict)
    concurrency: int | None = None
    workers: int | None = None
    timeout: float = DEFAULT_TIMEOUT

    def __post_init__(self) -> None:
        check_limits(concurrency=self.concurrency, workers=self.workers, timeout=self.timeout)
        for name in ("column_mapping", "tags", "connections", "environment_variables"):
            if not isinstance(value := getattr(self, name), Mapping | None):
                raise InvalidInputError(f"{name} must be a dict, not a {type(value).__name__}")
        for name, value in self.connections.items():
            if not isinstance(value, Mapping):
                raise InvalidInputError(
                    f"connections[{name!r}] must be a Connection, or a node's inputs such as {{'connection': NAME}}"
                )

    @classmethod
    def of(cls, **options: Any) -> "Submission":
        known = [each.name for each in fields(cls)]
        if unknown := sorted(options.keys() - known):
            raise InvalidInputError(f"a run has no option {unknown[0]!r}; it has {', '.join(known)}")
        if options.get("flow") is None:
            raise InvalidInputError("a run needs a flow")
        return cls(**{name: value for name, value in options.items() if value is not None})

    @property
    def _overrides(self) -> dict[str, dict[str, Any]]:
        return {
            name: dict(each) for name, each in self.connections.items() if not isinstance(each, Connection)
        }

    @property
    def given_connections(self) -> dict[str, Connection]:
        return {name: each for name, each in self.connections.items() if isinstance(each, Connection)}

    @cached_property
    def loaded(self) -> Flow:
        if isinstance(self.flow, Flow) and self.variant not in (None, self.flow.variant):
            raise InvalidInputError("the flow is already loaded; pass the variant to load_flow")
        flow = self.flow if isinstance(self.flow, Flow) else load_flow(self.flow, self.variant)
        return flow.with_connection(self.connection, self.model).with_overrides(self._overrides)

    def plan(self, base: Iterable[LineResult] | None) -> tuple[RunPlan, RunData]:
        if self.data is None and (self.filter or self.split):
            option = "filter" if self.filter else "split"
            raise InvalidInputError(
                f"a {option} selects records of a dataset, and this run has no data of its own"
            )
        source, rows = RunData(()), None
        if self.data is not None:
            source = open_data(self.data, self.filter, self.split)
            rows = DatasetRecords(source.rows) if source.dataset else FileRows(source.rows)
        plan = RunPlan(self.loaded, rows, base=base, column_mapping=self.column_mapping, join_on=self.join_on)
        return plan, source

    def pool(self, concurrency: int | None = None) -> FlowPool:
        return FlowPool(
            self.loaded,
            connections=connection_lookup(self.given_connections),
            environment=self.environment_variables,
            concurrency=concurrency or self.concurrency,
            workers=self.workers,
            timeout=self.timeout,
        )

    def describe(self, plan: RunPlan, digest: str) -> FlowUse:
        return FlowUse(
            name=self.loaded.name,
            digest=digest,
            path=str(self.loaded.path),
            variant=self.loaded.variant,
            column_mapping=to_plain(plan.column_mapping),
            join_on=listed(self.join_on),
            connection=self.connection,
            model=self.model,
            overrides=to_plain(self._overrides),
            environment_variables=list(self.environment_variables),
        )
