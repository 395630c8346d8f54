"""Downloading a version of a dataset as a file."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import BinaryIO

import msgspec
from litestar.response import Stream

from evalog.formats.files import ExportedVersion, write_records
from evalog.formats.files.kinds import choose_format
from evalog.projections.datasets.reading.records import PageStart, RecordQuery
from evalog.schemas.limits import MAX_PAGE_SIZE, MIB
from evalog.schemas.records import Record
from evalog.server.access.guard import Access
from evalog.server.datasets.service import Datasets
from evalog.server.http.routes import API, Routes

routes = Routes(API, tags=["web app"])


def _chunks(write: Callable[[BinaryIO], None]) -> Iterator[bytes]:
    """Yields what `write` writes, as it is written. The pipe slows the writer to the pace of the download."""
    reading_end, writing_end = os.pipe()

    def produce() -> None:
        with os.fdopen(writing_end, "wb") as stream:
            write(stream)

    with ThreadPoolExecutor(1, "export") as pool, os.fdopen(reading_end, "rb") as pipe:
        outcome = pool.submit(produce)
        while chunk := pipe.read(MIB):
            yield chunk
        # A failure breaks the download off, so that half a file never passes for a whole one.
        outcome.result()


@routes.get("/datasets/{dataset_id:str}/export", access=Access.DATA, media_type="application/octet-stream")
def export_dataset(
    datasets: Datasets,
    dataset_id: str,
    version: str | None = None,
    format: str = "jsonl",
    filter: str | None = None,
    search: str | None = None,
    sort: str | None = None,
) -> Stream:
    dataset = datasets.open(dataset_id)
    shown, format = dataset.at(version), choose_format(None, format)
    origin = ExportedVersion(dataset.entry.dataset_id, shown.version)
    query = RecordQuery(filter or None, search or None, sort or None)
    if any(query):
        # A query that cannot work is refused now. Once the download has begun, it could only be broken off.
        shown.page(query, PageStart(), 1)

    def records() -> Iterator[Record]:
        cursor: PageStart | None = PageStart()
        while cursor is not None:
            body, cursor = shown.page(query, cursor, MAX_PAGE_SIZE)
            yield from msgspec.json.decode(body, type=list[Record])

    return Stream(
        _chunks(lambda stream: write_records(stream, records, origin, format)),
        headers={
            "Content-Disposition": f'attachment; filename="{origin.dataset_id}@{origin.version}.{format}"'
        },
    )
