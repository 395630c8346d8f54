"""The type that each key of a dataset had when it first appeared."""

from evalog.projections.clickhouse import Database
from evalog.projections.datasets.records import _JSON_TYPES, _TYPED_KEYS
from evalog.projections.datasets.revisions import Revisions
from evalog.projections.datasets.rows import CommitRow

# Extracting 1.0 gives the text 1, so a float is told by its type where it stands.
_WITH_FLOATS = """arrayMap(
    typed -> (typed.1, typed.2, if(if(typed.2 = '', JSONType({field}), JSONType({field}, typed.2)) = 'Double',
                                   'Double', typed.3)), {keys})"""
_KEYS = ", ".join(
    _WITH_FLOATS.format(field=field, keys=_TYPED_KEYS.format(field=field))
    for field in ("inputs", "outputs", "expectations")
)


def first_types(database: Database, head: CommitRow, after: int, version: int) -> dict[tuple[str, str], str]:
    """By field and key, over the versions after `after` up to `version`. Outputs that are no object have the key ""."""
    revisions = Revisions.at_head(database, head)
    rows = database.query(
        f"""SELECT key.1 AS field, key.2 AS name, argMin(key.3, (log_offset, position))
            FROM (SELECT log_offset, position, arrayJoin(arrayConcat({_KEYS})) AS key FROM revisions
                  PREWHERE version > {after} AND version <= {version} WHERE {revisions.where})
            GROUP BY field, name ORDER BY field, name LIMIT 10000""",
        revisions.parameters,
    )
    return {(field, name): _JSON_TYPES.get(kind, kind.lower()) for field, name, kind in rows}
