"""Moving an embedded installation to Kafka."""

from contextlib import closing
from dataclasses import replace

from evalog.schemas.errors import IntegrityError
from evalog.streams.installation import Installation, Locations, open_log
from evalog.streams.logs.base import DATASET_EDITS
from evalog.streams.upkeep.backups import require_log
from evalog.streams.upkeep.copying import copy_log

# A dataset's version, digest and chain.
Head = tuple[int, str, str]


def _heads(installation: Installation) -> dict[str, Head]:
    heads = installation.datasets.heads(installation.catalog.current().datasets)
    return {dataset_id: (head.version, head.digest, head.chain) for dataset_id, head in heads.items()}


def move_to_kafka(locations: Locations) -> int:
    """Copies the data directory's log and builds its tables. Returns how many datasets it proved equal."""
    require_log(locations.data_dir)
    with Installation(replace(locations, kafka=None, clickhouse=None, clickhouse_ca_file=None)) as source:
        source.runners[DATASET_EDITS].catch_up()
        before = _heads(source)
        with closing(open_log(locations)) as target:
            copy_log(source.log, target)
        # An erasure on Kafka would not reach them.
        source.table_sets.current.drop()
    with Installation(locations) as moved:
        moved.rebuild()
        after = _heads(moved)
    if differing := [dataset_id for dataset_id, head in before.items() if after.get(dataset_id) != head]:
        raise IntegrityError(
            f"the copy of the dataset {differing[0]} differs from the original; verify that one"
        )
    return len(before)
