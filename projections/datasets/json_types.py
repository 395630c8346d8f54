"""The JSON type of each top-level value of a record."""

from collections.abc import Iterable

from evalog.projections.clickhouse import Database
from evalog.projections.datasets.revisions import Revisions
from evalog.projections.datasets.rows import CommitRow

TYPED_FIELDS = ("inputs", "outputs", "expectations")
# An extracted 1.0 reads as 1, so each type is taken where the value stands. ClickHouse reads an integer past
# 64 bits as a string, whose quotes are then missing from the stored text.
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


def first_types(database: Database, head: CommitRow, after: int, version: int) -> dict[tuple[str, str], str]:
    """By field and key, over the versions after `after` up to `version`. Outputs that are no object have the key ""."""
    revisions, keys = Revisions.at_head(database, head), typed_keys(TYPED_FIELDS)
    rows = database.query(
        f"""SELECT key.1 AS field, key.2 AS name, argMin(key.3, (log_offset, position))
            FROM (SELECT log_offset, position, arrayJoin({keys}) AS key FROM revisions
                  PREWHERE version > {after} AND version <= {version} WHERE {revisions.where})
            GROUP BY field, name ORDER BY field, name LIMIT 10000""",
        revisions.parameters,
    )
    return {(field, name): type_name(kind) for field, name, kind in rows}
