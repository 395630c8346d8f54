"""Flows that the server keeps and runs, as the API shows them."""

from datetime import datetime
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from evalog.schemas.api.runs import Metrics
from evalog.schemas.lines import LineStatus
from evalog.schemas.values import JsonObject

# The tags by which a run names the flow that the server ran, and says why its evaluations are missing.
FLOW_TAG = "evalog.flow"
VERSION_TAG = "evalog.flow_version"
PROBLEM_TAG = "evalog.problem"

Seconds = Annotated[float, Meta(gt=0, le=86_400)]


class FlowContent(msgspec.Struct, forbid_unknown_fields=True):
    """A flow folder by relative path. Files that are not UTF-8 text are in `binary`."""

    text: dict[str, str] = {}
    binary: dict[str, bytes] = {}

    @property
    def files(self) -> dict[str, bytes]:
        return self.binary | {path: text.encode() for path, text in self.text.items()}


class FlowInfo(msgspec.Struct):
    """A flow of the gallery has no owner and no time, and only version 1."""

    flow_id: str
    name: str
    description: str
    version: int
    owner: str | None
    shared: bool
    update_time: datetime | None


class FlowVersion(msgspec.Struct):
    version: int
    digest: str
    message: str
    time: datetime
    saved_by: str


class FlowInput(msgspec.Struct):
    name: str
    type: str
    description: str
    default: Any
    optional: bool


class ConnectionUse(msgspec.Struct):
    node: str
    input: str
    connection: str


class FlowOutline(msgspec.Struct):
    """What it takes to run a flow or, in `problem`, why it cannot run."""

    problem: str | None
    description: str
    inputs: list[FlowInput]
    outputs: list[str]
    variants: list[str]
    connections: list[ConnectionUse]
    calls_model: bool


class FlowDetails(msgspec.Struct):
    """`content` and `outline` are those of `version`. `versions` has the newest first."""

    flow: FlowInfo
    version: int
    versions: list[FlowVersion]
    content: FlowContent
    outline: FlowOutline


class NewFlow(msgspec.Struct, forbid_unknown_fields=True):
    """A copy of the flow `source`, the folder in `content`, a zip `archive`, or with none the template."""

    name: str
    source: str | None = None
    content: FlowContent | None = None
    archive: bytes | None = None


class FlowSave(msgspec.Struct, forbid_unknown_fields=True):
    """`content` is the whole folder. It is a conflict if `base_version` is not the newest."""

    base_version: Annotated[int, Meta(ge=1, lt=1 << 31)]
    content: FlowContent
    message: str = ""


class FlowSharing(msgspec.Struct, forbid_unknown_fields=True):
    shared: bool


class FlowTest(msgspec.Struct, forbid_unknown_fields=True):
    content: FlowContent
    inputs: JsonObject = {}
    variant: str | None = None
    timeout: Seconds = 120


class FlowTestResult(msgspec.Struct):
    status: LineStatus
    outputs: Any
    metrics: Metrics
    error: str | None
    duration_ms: float


class FlowChoice(msgspec.Struct, forbid_unknown_fields=True):
    """A flow, and options as `evalog.run` takes them. `dataset` is a name or an id, and may end in @VERSION."""

    flow_id: str
    version: int | None = None
    dataset: str | None = None
    filter: str | None = None
    column_mapping: JsonObject = {}
    variant: str | None = None
    join_on: list[str] = []
    connection: str | None = None
    model: str | None = None
    connections: dict[str, JsonObject] = {}


class BatchRequest(msgspec.Struct, forbid_unknown_fields=True):
    """Runs `flow` and then its evaluations, or evaluates the existing `run`."""

    flow: FlowChoice | None = None
    run: str | None = None
    evaluations: Annotated[list[FlowChoice], Meta(max_length=50)] = []
    name: str | None = None
    experiment: str | None = None
    tags: dict[str, str] = {}
    concurrency: Annotated[int, Meta(ge=1, le=256)] | None = None
    timeout: Seconds | None = None


class ResumeRequest(msgspec.Struct, forbid_unknown_fields=True):
    """Anyone can record a run, so the code of one that was started without a token runs only with `trust`."""

    trust: bool = False
