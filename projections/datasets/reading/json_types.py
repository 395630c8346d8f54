"""The JSON type of each top-level value of a record."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from evalog.projections.datasets.rows import CommitRow
from evalog.projections.filters.sql import IDS_PER_QUERY
from evalog.projections.storage.clickhouse import Database
from evalog.schemas.sequences import batches

# The name of a JSON type for each (field, key), such as ("inputs", "question").
KeyTypes = dict[tuple[str, str], str]

TYPED_FIELDS = ("inputs", "outputs", "expectations")
# ClickHouse reads 1.0 as 1 once it has been extracted, so the type is asked of the whole stored text. It also
# reads an integer of more than 64 bits as a string. Such a value is recognised by having no quotes in the
# stored text.
_TYPED_KEYS = """arrayMap(
    pair -> ('{field}', pair.1, multiIf(
        match(pair.2, '^"-?[0-9]{{19,}}"$') AND position({field}, pair.2) = 0, 'Int64',
        startsWith({field}, '{{'), toString(JSONType({field}, pair.1)), toString(JSONType({field})))),
    multiIf(startsWith({field}, '{{'), JSONExtractKeysAndValuesRaw({field}), {field} = 'null', [], [('', {field})]))"""
_NAMES = {"Int64": "integer", "UInt64": "integer", "Double": "float", "Bool": "boolean"}


def typed_keys(fields: Iterable[str]) -> str:
    """SQL for an array of (field, key, ClickHouse's name for the type)."""
    return f"arrayConcat({', '.join(_TYPED_KEYS.format(field=field) for field in fields)})"


def type_name(kind: str) -> str:
    return _NAMES.get(kind, kind.lower())


_FIRST_TYPES = f"""
    SELECT dataset_id, key.1 AS field, key.2 AS name, argMin(key.3, (log_offset, position))
    FROM (SELECT dataset_id, log_offset, position, arrayJoin({typed_keys(TYPED_FIELDS)}) AS key FROM revisions
          PREWHERE dataset_id IN {{ids:Array(String)}}
              AND version > transform(dataset_id, {{ids:Array(String)}}, {{after:Array(UInt32)}}, 0)
              AND version <= transform(dataset_id, {{ids:Array(String)}}, {{last:Array(UInt32)}}, 0)
          WHERE NOT has({{abandoned:Array(Tuple(String, UInt64))}}, (dataset_id, log_offset)))
    GROUP BY dataset_id, field, name ORDER BY field, name LIMIT 10000 BY dataset_id"""


class VersionRange(NamedTuple):
    """The versions of a dataset after version `after`, up to and including version `last`."""

    head: CommitRow
    after: int
    last: int


def first_types(database: Database, ranges: Sequence[VersionRange]) -> dict[str, KeyTypes]:
    """For each dataset, returns the type that each key had when it first appeared in the given versions.

    Outputs that are not an object are listed under the key "".
    """
    found: dict[str, KeyTypes] = {versions.head.dataset_id: {} for versions in ranges}
    for some in batches(ranges, IDS_PER_QUERY):
        parameters = {
            "ids": [versions.head.dataset_id for versions in some],
            "after": [versions.after for versions in some],
            "last": [versions.last for versions in some],
            "abandoned": [(head.dataset_id, at) for head, _, _ in some for at in head.read_state().abandoned],
        }
        for dataset_id, field, name, kind in database.query(_FIRST_TYPES, parameters):
            found[dataset_id][field, name] = type_name(kind)
    return found
