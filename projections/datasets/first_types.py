"""The type that each key of a dataset had when it first appeared."""

from evalog.projections.clickhouse import Database
from evalog.projections.datasets.records import _JSON_TYPES, _TYPED_KEYS
from evalog.projections.datasets.revisions import Revisions
from evalog.projections.datasets.rows import CommitRow

_KEYS = ", ".join(_TYPED_KEYS.format(field=field) for field in ("inputs", "outputs", "expectations"))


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
