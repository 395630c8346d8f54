"""Checks that the tables were built from this log, before anything resumes from their checkpoints."""

from evalog.projections.storage.tables import Tables
from evalog.schemas.api.status import SetAsideEvent
from evalog.schemas.errors import IntegrityError
from evalog.streams.logs.base import TRACES, Log

_ADVICE = "Restore the log, or run `evalog rebuild` to start from what it holds now."


def proven_positions(log: Log, topic: str, tables: Tables) -> tuple[str, list[int]]:
    """Returns the topic's identity and each partition's next offset. Raises IntegrityError if the check fails."""
    checkpoints, identity = tables.checkpoints.of(topic), log.identity(topic)
    if any(checkpoint.log_id != identity for checkpoint in checkpoints.values()):
        raise IntegrityError(
            f"the topic {topic} was recreated or repartitioned since the tables were built. "
            f"If the log was moved to Kafka, give the same --kafka options as then. {_ADVICE}"
        )
    positions = [
        checkpoints[at].next_offset if at in checkpoints else 0 for at in range(log.partitions(topic))
    ]
    starts, ends = log.starts(topic), log.confirmed_ends(topic, positions)
    for at, (start, position, end) in enumerate(zip(starts, positions, ends, strict=True)):
        if position > end:
            raise IntegrityError(
                f"{topic}[{at}] ends at {end}, but the tables have read to {position}. {_ADVICE}"
            )
        # Lost events are an error even if the tables still have their rows, because a rebuild would lose those.
        if start and topic != TRACES:
            raise IntegrityError(f"{topic}[{at}] has lost its events before offset {start}. Restore the log.")
        if 0 < position < start:
            reason = f"offsets {position} to {start - 1} expired before they were read"
            tables.checkpoints.set_aside(SetAsideEvent(topic, at, position, reason))
    return identity, list(map(max, positions, starts))
