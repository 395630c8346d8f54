"""What clients saw while faults happened, and what was there afterwards."""

from dataclasses import dataclass, field

ACKNOWLEDGED, REJECTED, UNKNOWN = "acknowledged", "rejected", "unknown"
ROWS_PER_COMMIT = 3


@dataclass
class Write:
    """A commit. It adds rows that name it, and puts its id in the one record that all commits share."""

    commit_id: str
    dataset: str
    expected_version: int | None
    outcome: str = UNKNOWN
    # The number and the chain of the version in each reply that acknowledged it.
    replies: list = field(default_factory=list)
    ended: float = 0


@dataclass
class Read:
    """A dataset's newest version, with the count of its records and the id in its shared record."""

    dataset: str
    began: float
    ended: float
    version: int
    chain: str
    records: int
    last_commit: str | None


@dataclass
class SentTrace:
    trace_id: str
    failed: bool
    outcome: str = UNKNOWN


@dataclass
class History:
    writes: list = field(default_factory=list)
    reads: list = field(default_factory=list)
    traces: list = field(default_factory=list)
    # The number of lines of each run that returned, by its id.
    runs: dict = field(default_factory=dict)
    # Replies that no outage excuses, such as a 500.
    surprises: list = field(default_factory=list)


@dataclass
class Outcome:
    """Read once every fault has healed. `versions` and `rows` are by dataset, `runs` and `lines` by run id."""

    versions: dict
    # The (commit id, row) of each record.
    rows: dict
    traces: list
    # The trace id of each record that the rule's dataset has, and how many were ever added.
    captured: list
    ever_captured: int
    runs: dict
    lines: dict
    # The value of each metric in each minute, and the sum of the runs' scores.
    rollups: dict
    run_score: float
    unverified: list
    set_aside: list
