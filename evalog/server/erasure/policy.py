"""How a feature says what an erasure does to its events.

An erasure copies the log event by event. Every type of event has a policy: either `Keep`, or a function that takes
the event and an `Erasing`, and returns the event with the erased text blanked. A function must keep ids, times,
hashes and scores, so that digests, chains and the metrics of runs stay as they are.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from evalog.projections.erasure.traces import RecordSource
from evalog.schemas.api.runs import RunInfo
from evalog.schemas.events.base import Event
from evalog.schemas.values import JsonObject
from evalog.streams.logs.base import LogMessage


@dataclass
class ErasedRecords:
    """The records of one dataset that are erased. A change with no record id is theirs if it has their inputs."""

    ids: set[str] = field(default_factory=set)
    # All the inputs that these records have ever had, by hash.
    inputs: dict[bytes, JsonObject] = field(default_factory=dict)
    # Changes that had such inputs but went to other records. Each is its message's offset and its index there.
    spared: set[tuple[int, int]] = field(default_factory=set)


@dataclass
class ErasurePlan:
    """Everything that one erasure removes."""

    # The id of the dataset, if a whole dataset is erased.
    whole_dataset: str | None = None
    user_id: str | None = None
    # The erased records, by the id of their dataset.
    records: dict[str, ErasedRecords] = field(default_factory=dict)
    record_count: int = 0
    trace_ids: set[str] = field(default_factory=set)
    # The traces that were named themselves, or through their user. Everything that these gave to a dataset is erased.
    # Of the other traces in `trace_ids`, datasets lose only the copies that they keep.
    named_traces: set[str] = field(default_factory=set)
    # Links from the erased traces to records that stay.
    kept: set[RecordSource] = field(default_factory=set)
    # The numbers of the erased lines, by the id of their run.
    lines: dict[str, set[int]] = field(default_factory=dict)
    # Runs that are still running, and so could report the text again.
    running: list[RunInfo] = field(default_factory=list)

    @property
    def line_count(self) -> int:
        return sum(map(len, self.lines.values()))


@dataclass
class Erasing:
    """An erasure that is under way, as a policy sees it."""

    erasure_id: str
    plan: ErasurePlan
    # The message that holds the event in hand.
    message: LogMessage = field(init=False)
    # By dataset, the erasure keys of the changes that were blanked. `verify` accepts only blanks that are listed.
    blanked_keys: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))


@dataclass(frozen=True)
class Keep:
    """The policy that leaves events as they are. Say in `because` why that is right."""

    because: str

    def __call__(self, event: Event, erasing: Erasing) -> Event:
        return event


ErasurePolicy = Callable[[Any, Erasing], Event]

# The commonest reasons to keep events.
ONLY_IDS = Keep(because="it holds only ids, names, times and numbers")
WRITTEN_BY_THE_TEAM = Keep(
    because="it holds settings that the team wrote, and no text of a record or a trace"
)
