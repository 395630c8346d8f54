"""Events of the `results` topic."""

import msgspec

from evalog.schemas.events.base import Actor, Event
from evalog.schemas.lines import EndStatus, LineStatus


class RunEvent(Event, kw_only=True):
    run_id: str
    time: int


class RunStarted(RunEvent):
    """Creates the run unless one has its id. `setup` is RunSetupV1 as JSON."""

    actor: Actor
    origin: str
    setup: str
    # Whether the run is sealed when it ends. The runs of release 0.1.0 are not.
    sealable: bool = False


class LineContent(msgspec.Struct, gc=False):
    """All of a line that may hold users' text. Every field but `error` is JSON."""

    inputs: str
    outputs: str
    error: str
    details: str


class EncodedLine(msgspec.Struct, gc=False):
    """Counts, statistics and comparisons never read `content`, so erasing a line is setting it to null."""

    number: int
    status: LineStatus
    record_id: str
    trace_id: str
    case_hash: str
    duration_ms: float
    scores: dict[str, float]
    content: LineContent | None
    content_hash: bytes = b""
    # A hash of the conversation that the line is a turn of. It is empty for a line that stands alone.
    cluster: str = ""


class LinesRecorded(RunEvent):
    """Each line replaces any earlier one of its number. With no lines, it says that the caller is alive."""

    lines: list[EncodedLine]


class RunReported(RunEvent):
    """Adds to the run's tags, metrics and other facts. `report` is RunReportV1 as JSON."""

    actor: Actor
    report: str


class RunEnded(RunEvent):
    """Only the first one counts, so a cancellation and a completion cannot both win. It seals a sealable run."""

    actor: Actor
    status: EndStatus
    error: str | None


class FlowPinned(Event):
    """A flow's files, kept once for all the runs and rules that name their digest."""

    digest: str
    files: dict[str, bytes]
    omitted: dict[str, str]
