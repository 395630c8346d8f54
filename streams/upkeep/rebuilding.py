"""Building new tables from the log and switching to them: on request, or because a new release needs it."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from evalog.projections.storage.migrating import progress_log
from evalog.projections.storage.tables import Tables, TableSets
from evalog.schemas.errors import IntegrityError, UnavailableError
from evalog.streams.logs.base import TOPIC_PARTITIONS, Log
from evalog.streams.processors.replay import PROCESSORS, replay
from evalog.streams.processors.resuming import proven_positions

_PROGRESS_SECONDS = 2


def rebuild(log: Log, table_sets: TableSets) -> dict[str, int]:
    """Replays the log into new tables and switches to them. Returns how many messages each topic holds."""
    with table_sets.replacement() as tables, _showing_progress(log, tables):
        _replay_all(log, tables)
    # Running workers may have written a little more to the old tables meanwhile.
    _replay_all(log, tables)
    tables.checkpoints.save()
    return _message_counts(log)


def _replay_all(log: Log, tables: Tables) -> None:
    if problems := replay(log, tables):
        raise IntegrityError(problems[0])


def upgrade_if_outdated(log: Log, table_sets: TableSets, stopping: threading.Event) -> None:
    """Rebuilds the tables if a migration asks for that. After a stop or a crash, it goes on from where it was.

    Several processes may do this at once. They fill the same tables, which is safe because rows are idempotent.
    """
    if (old := table_sets.outdated()) is None:
        return
    # The old tables will be dropped, so make sure first that this log holds all that they were built from.
    for topic in TOPIC_PARTITIONS:
        proven_positions(log, topic, old)

    def note(progress: str) -> None:
        table_sets.upgrade_progress = progress
        tables.checkpoints.save()

    tables = table_sets.for_upgrade()
    note(_progress(log, tables))
    progress_log.info("this release rebuilds the tables from the log: %s", table_sets.upgrade_progress)
    with _showing_progress(log, tables, note):
        # A partition that cannot be read does not hold up the others. Its processor reports it afterwards.
        replay(log, tables, stopping)
    tables.checkpoints.save()
    if not stopping.is_set():
        table_sets.switch_to(tables)
        progress_log.info("the tables have been rebuilt: %s", _progress(log, tables))


def _message_counts(log: Log) -> dict[str, int]:
    topics = [processor.topic_name for processor in PROCESSORS]
    return {topic: sum(log.ends(topic)) - sum(log.starts(topic)) for topic in topics}


def _progress(log: Log, tables: Tables) -> str:
    done = 0
    for processor in PROCESSORS:
        starts = log.starts(processor.topic_name)
        positions = tables.checkpoints.positions(processor.topic_name)
        done += sum(max(position - starts[at], 0) for at, position in positions.items())
    total = sum(_message_counts(log).values())
    return f"{done:,} of {total:,} messages ({100 * done // total if total else 100}%)"


@contextmanager
def _showing_progress(log: Log, tables: Tables, note: Callable[[str], None] | None = None) -> Iterator[None]:
    """While the block fills the tables, logs how far it has got every few seconds, and passes that to `note`."""
    finished = threading.Event()

    def report() -> None:
        while not finished.wait(_PROGRESS_SECONDS):
            with suppress(UnavailableError):
                progress_log.info("rebuilding the tables: %s", progress := _progress(log, tables))
                if note:
                    note(progress)

    reporter = threading.Thread(target=report, name="progress")
    reporter.start()
    try:
        yield
    finally:
        finished.set()
        reporter.join()
