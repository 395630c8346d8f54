"""The state of one server or worker."""

import msgspec


class SetAsideEvent(msgspec.Struct):
    """A message of the traces topic that could not be read. It is still in the log."""

    topic: str
    log_partition: int
    log_offset: int
    reason: str


class TopicStatus(msgspec.Struct):
    """`lag` is null while the log or the tables cannot be asked. `problem` says why the processor is stuck."""

    topic: str
    lag: int | None
    problem: str | None


class Status(msgspec.Struct):
    version: str
    # Where the log and the tables are, without any credentials.
    log: str
    tables: str
    # Why reads or writes do not work, if they do not.
    unready: str | None
    topics: list[TopicStatus]
    set_aside_count: int | None
    # The newest of the events that were set aside.
    set_aside: list[SetAsideEvent]
    # For each reactor that is failing, such as capture, why its last step failed.
    problems: dict[str, str]
    # How many spans apps have said that they could not send, in all experiments.
    dropped_spans: int = 0
