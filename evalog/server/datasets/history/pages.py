"""Reading a dataset: records of any version, its log, and diffs."""

from typing import cast

import msgspec

from evalog.projections.datasets.reading.history import History
from evalog.projections.datasets.reading.records import PageStart, RecordQuery
from evalog.projections.datasets.rows import CommitRow
from evalog.schemas.api.datasets import Action, ChangePage, LogEntry, LogPage, RecordPage
from evalog.schemas.names import to_datetime, to_ms
from evalog.schemas.records import Record
from evalog.server.datasets.open_dataset import OpenDataset
from evalog.server.http.paging import Natural, page_token, read_token


def record_page(
    dataset: OpenDataset,
    version: int | str | None,
    query: RecordQuery,
    page: str | None,
    offset: int,
    limit: int,
) -> RecordPage:
    """The page's records come as ready-made JSON. A page token holds its version, so later pages are of that too."""
    start = PageStart(0, offset)
    if page:
        version, seq, skip = read_token(page, tuple[Natural, Natural, Natural])
        start = PageStart(seq, skip)
    records = dataset.at(version)
    body, following = records.page(query, start, limit)
    next_page = page_token(records.version, *following) if following else None
    return RecordPage(records.version, cast(list[Record], msgspec.Raw(body)), next_page)


def diff_page(
    dataset: OpenDataset, old: int | str, new: int | str | None, page: str | None, limit: int
) -> ChangePage:
    start = 0
    if page:
        old, new, start = read_token(page, tuple[Natural, Natural, Natural])
    versions = dataset.resolve(old), dataset.resolve(new)
    changes, following = History(dataset.tables, dataset.head).diff(*versions, start, limit)
    return ChangePage(changes, None if following is None else page_token(*versions, following))


def _entry(row: CommitRow) -> LogEntry:
    return LogEntry(
        time=to_datetime(row.time),
        actor=row.actor,
        actor_verified=row.actor_verified,
        action=cast(Action, row.action),
        message=row.message,
        detail=row.label,
        target=None if row.target < 0 else row.target,
        version=row.to_version() if row.made_version else None,
    )


def log_page(dataset: OpenDataset, version: str | None, page: str | None, limit: int) -> LogPage:
    """The commits that changed something, and the changes that the catalog recorded, together and newest first."""
    before, unlisted = dataset.head.log_offset + 1, len(dataset.entry.log)
    if page:
        before, unlisted = read_token(page, tuple[Natural, Natural])
    elif version is not None:
        last = dataset.commits.versions([number := dataset.resolve(version)]).get(number)
        before = last.log_offset + 1 if last else 0
        unlisted = max(1, sum(to_ms(each.time) <= last.time for each in dataset.entry.log)) if last else 1
    rows, noted = dataset.commits.changes(before, limit + 1), dataset.entry.log[:unlisted]
    entries: list[LogEntry] = []
    while len(entries) < limit and (rows or noted):
        # The dataset's creation is always the last entry, even if a commit has an earlier time.
        if rows and (len(noted) < 2 or to_datetime(rows[0].time) >= noted[-1].time):
            before = rows[0].log_offset
            entries.append(_entry(rows.pop(0)))
        else:
            entries.append(noted.pop())
    return LogPage(entries, page_token(before, len(noted)) if rows or noted else None)
