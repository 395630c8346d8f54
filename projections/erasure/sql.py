"""The SQL that the queries of an erasure share."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from evalog.projections.filters.sql import IDS_PER_QUERY
from evalog.projections.storage.clickhouse import Database
from evalog.schemas.sequences import batches

IDS = "{ids:Array(String)}"
OF_DATASET = "dataset_id = {dataset:String}"
# A trace id in lower case and without "tr-".
PLAIN_TRACE_ID = "lower(replaceRegexpOne({}, '^tr-', ''))"


def query_in_batches(
    database: Database, sql: str, ids: Collection[str], **parameters: Any
) -> Iterator[Sequence[Any]]:
    """Runs the query once for each batch of the ids, which it receives as the parameter `ids`."""
    for some in batches(ids, IDS_PER_QUERY):
        yield from database.query(sql, {"ids": some, **parameters})
