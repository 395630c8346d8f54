"""Opening an installation: one log, and the tables that are built from it."""

from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from evalog.projections.storage.clickhouse import ClickHouse
from evalog.projections.storage.tables import TableSets
from evalog.schemas.errors import ConflictError, InvalidInputError
from evalog.streams.logs.base import Log
from evalog.streams.logs.embedded import LOG_FILE, EmbeddedLog
from evalog.streams.logs.kafka.security import KafkaSecurity


@dataclass(frozen=True)
class Locations:
    """Where the log and the tables are. Without `kafka` or `clickhouse`, they are embedded in `data_dir`."""

    data_dir: Path
    kafka: str | None = None
    # The URL may hold a password, so it is never printed.
    clickhouse: str | None = field(default=None, repr=False)
    topic_prefix: str = "evalog"
    kafka_security: KafkaSecurity | None = None
    clickhouse_ca_file: Path | None = None


class Installation:
    """Holds the log and the tables open. It reads and writes nothing by itself."""

    def __init__(self, locations: Locations) -> None:
        with ExitStack() as resources:
            if not (locations.kafka and locations.clickhouse):
                _lock(locations.data_dir, resources)
            clickhouse = ClickHouse(
                locations.clickhouse or locations.data_dir / "tables", locations.clickhouse_ca_file
            )
            resources.callback(clickhouse.close)
            self.log = open_log(locations)
            resources.callback(self.log.close)
            self.table_sets = TableSets(clickhouse, self.log.generation)
            self._resources = resources.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._resources.close()


def _lock(data_dir: Path, resources: ExitStack) -> None:
    """Only one process at a time can use an embedded log or embedded tables."""
    try:
        data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        resources.enter_context(FileLock(data_dir / "lock", timeout=0, thread_local=False))
    except Timeout:
        raise ConflictError(
            f"another evalog is using {data_dir}; stop it, or pass another --data-dir"
        ) from None
    except OSError as error:
        raise InvalidInputError(f"cannot use {data_dir} as the data directory: {error.strerror}") from None


def open_log(locations: Locations) -> Log:
    if not locations.kafka:
        return EmbeddedLog(locations.data_dir / LOG_FILE)
    # Kafka's libraries are slow to import, and the default set-up never needs them.
    from evalog.streams.logs.kafka.log import KafkaLog

    return KafkaLog(locations.kafka, locations.topic_prefix, locations.kafka_security)
