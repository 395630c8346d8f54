"""Every processor, and running them all over a log without a host."""

import threading

from evalog.projections.rollups.tiers import merge_finished
from evalog.projections.storage.tables import Tables
from evalog.schemas.names import now_ms
from evalog.streams.logs.base import Log
from evalog.streams.processors.base import Processor
from evalog.streams.processors.datasets import DatasetProcessor
from evalog.streams.processors.runner import Runner
from evalog.streams.processors.runs import RunProcessor
from evalog.streams.processors.traces import SealedRollupProcessor, TraceProcessor

PROCESSORS: tuple[type[Processor], ...] = (
    DatasetProcessor,
    TraceProcessor,
    RunProcessor,
    SealedRollupProcessor,
)


def replay(log: Log, tables: Tables, stopping: threading.Event | None = None) -> list[str]:
    """Brings the tables up to the log's end. Returns why partitions have stopped, if any have."""
    runners = [Runner(processor, log, lambda: tables) for processor in PROCESSORS]
    # The second round takes what was appended during the first.
    for runner in runners * 2:
        runner.stopping = stopping or runner.stopping
        # Partitions are replayed one at a time. Each batch recounts the rollups of its minutes for the partitions
        # that it touches, and that costs less when it touches only one.
        for partition, end in enumerate(log.ends(runner.topic.name)):
            runner.catch_up({partition: end})
    list(merge_finished(tables, now_ms() // 60_000))
    return [runner.problem for runner in runners if runner.problem]
