"""Moving an embedded installation to Kafka."""

from contextlib import closing
from dataclasses import replace

from evalog.schemas.errors import IntegrityError
from evalog.server.datasets.catalog import DatasetCatalog
from evalog.server.datasets.dataset_log import DatasetLog
from evalog.server.feature import catalog_sections
from evalog.streams.catalog.folding import Catalog
from evalog.streams.installation import Installation, Locations, open_log
from evalog.streams.logs.base import DATASET_EDITS
from evalog.streams.processors.running import Processors
from evalog.streams.reactors.reactor import Stopping
from evalog.streams.upkeep.backups import require_log
from evalog.streams.upkeep.copying import copy_log
from evalog.streams.upkeep.rebuilding import rebuild, upgrade_if_outdated

# A dataset's version, digest and chain.
Head = tuple[int, str, str]


def _heads(installation: Installation) -> dict[str, Head]:
    """Brings the tables of datasets up to date, and reads the head of each dataset."""
    log, table_sets = installation.log, installation.table_sets
    processors = Processors(log, table_sets)
    processors.runners[DATASET_EDITS].catch_up()
    datasets = Catalog(log, catalog_sections()).state[DatasetCatalog].all()
    heads = DatasetLog(processors, table_sets).heads(each.dataset_id for each in datasets)
    return {dataset_id: (head.version, head.digest, head.chain) for dataset_id, head in heads.items()}


def move_to_kafka(locations: Locations) -> int:
    """Copies the data directory's log and builds its tables. Returns how many datasets it found unchanged."""
    require_log(locations.data_dir)
    with Installation(replace(locations, kafka=None, clickhouse=None, clickhouse_ca_file=None)) as source:
        upgrade_if_outdated(source.log, source.table_sets, Stopping())
        before = _heads(source)
        with closing(open_log(locations)) as target:
            copy_log(source.log, target)
        # The embedded tables are dropped, since a later erasure on Kafka would not reach them.
        source.table_sets.current.drop()
    with Installation(locations) as moved:
        rebuild(moved.log, moved.table_sets)
        after = _heads(moved)
    if differing := [dataset_id for dataset_id, head in before.items() if after.get(dataset_id) != head]:
        raise IntegrityError(
            f"the copy of the dataset {differing[0]} differs from the original; verify that one"
        )
    return len(before)
