"""Finding every revision of a record."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from evalog.projections.datasets.revisions import Revisions
from evalog.projections.datasets.rows import Revision
from evalog.projections.erasure.sql import IDS, query_in_batches
from evalog.projections.filters.sql import IDS_PER_QUERY
from evalog.schemas.sequences import batches


def revisions_of_records(revisions: Revisions, record_ids: Collection[str]) -> Iterator[Revision]:
    """Yields every revision of the records. The revisions of one record come oldest first."""
    rest = f"FROM revisions WHERE {revisions.where} AND record_id IN {IDS} ORDER BY seq, log_offset, position"
    for some in batches(record_ids, IDS_PER_QUERY):
        yield from revisions.database.select(Revision, rest, {**revisions.parameters, "ids": some})


def revisions_with_inputs(revisions: Revisions, inputs_keys: list[int]) -> Iterator[Sequence[Any]]:
    """Yields the record id, offset and position of each revision whose `inputs_key` is one of the keys."""
    sql = f"""SELECT record_id, log_offset, position FROM revisions
              WHERE {revisions.where} AND toString(inputs_key) IN {IDS}"""
    return query_in_batches(revisions.database, sql, list(map(str, inputs_keys)), **revisions.parameters)
