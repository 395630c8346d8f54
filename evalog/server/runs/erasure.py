"""What an erasure does to the events of runs. An erased line keeps its status and its scores."""

from msgspec.structs import replace

from evalog.schemas.events.runs import LinesRecorded, RunEnded
from evalog.server.erasure.policy import Erasing


def blank_lines(event: LinesRecorded, erasing: Erasing) -> LinesRecorded:
    numbers = erasing.plan.lines.get(event.run_id, set())
    lines = [replace(line, content=None) if line.number in numbers else line for line in event.lines]
    return replace(event, lines=lines)


def blank_error(event: RunEnded, erasing: Erasing) -> RunEnded:
    if event.error and erasing.plan.lines.get(event.run_id):
        return replace(event, error="the error was erased, since it may have quoted a line")
    return event
