"""A run's log, and the result of verifying it."""

from datetime import datetime
from typing import Literal

import msgspec

RunAction = Literal["start", "tags", "end", "results"]
_ACTIONS: dict[RunAction, str] = {
    "start": "started it",
    "tags": "changed tags",
    "end": "ended it",
    "results": "changed its results after the end",
}


class TagChange(msgspec.Struct):
    """None stands for a tag that is absent."""

    key: str
    old: str | None
    new: str | None

    def describe(self) -> str:
        if self.new is None:
            return f"{self.key} removed (was {self.old})"
        return f"{self.key}={self.new}" + ("" if self.old is None else f" (was {self.old})")


class RunLogEntry(msgspec.Struct, kw_only=True):
    """One thing that someone did to a run.

    "results" is a change to the metrics or other results after the run's end, which only a run with no seal can have.
    """

    action: RunAction
    time: datetime
    actor: str
    actor_verified: bool
    tags: list[TagChange] = []

    def describe_action(self) -> str:
        return _ACTIONS[self.action]

    def describe_tags(self) -> str:
        return ", ".join(change.describe() for change in self.tags)


class RunVerification(msgspec.Struct, kw_only=True):
    """`seal` is None for a run that has none. Its tables match the log, but nothing shows that it is as it ended."""

    seal: str | None
    no_seal_because: str | None
    lines: int
    # The lines whose text has been erased. Their scores are still verified.
    erased_lines: int
