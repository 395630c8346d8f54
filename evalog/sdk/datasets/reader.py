"""Reading a dataset: its records at one version, and its history."""

import gc
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import datetime
from itertools import chain, islice
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, Self

import msgspec

from evalog.dependencies import require_libraries
from evalog.schemas.api import datasets as api
from evalog.schemas.api.splits import BY_CONVERSATION, SplitCounts
from evalog.schemas.limits import MAX_PAGE_SIZE
from evalog.schemas.records import CONTENT_FIELDS, Record
from evalog.schemas.values import dumps
from evalog.sdk import notebooks
from evalog.sdk.client import Client, Page, page_size

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

Progress = Callable[[float], object]

_JSON_FIELDS = (*CONTENT_FIELDS, "source")
_BULK_PAGE = 5000
_RECORDS_IN_NOTEBOOKS = 10
_decode_records = msgspec.json.Decoder(list[Record]).decode


class _UndecodedPage(msgspec.Struct):
    records: msgspec.Raw
    next_page: str | None


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Turns off the garbage collector for a while.

    Decoded JSON has no reference cycles, and the collector's repeated searches for them double the time of a read.
    """
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


class DatasetReader:
    """The reading half of a Dataset.

    It follows the newest version unless it is pinned to one. Each call reads a single version.
    """

    def __init__(self, client: Client, info: api.DatasetInfo, pinned: bool) -> None:
        self._client = client
        self._path = f"/datasets/{info.dataset_id}"
        self._pin = info.version if pinned else None
        self.dataset_id = info.dataset_id
        self.name = info.name

    def __repr__(self) -> str:
        return f"<Dataset {self.name}{'' if self._pin is None else f'@{self._pin}'}>"

    def _repr_html_(self) -> str:
        version = self.at()
        records, total = version.records(limit=_RECORDS_IN_NOTEBOOKS), len(version)
        fields = [
            name for name in CONTENT_FIELDS if any(getattr(each, name) not in (None, {}) for each in records)
        ]
        parts = [
            notebooks.table(fields, ([getattr(each, name) for name in fields] for each in records)),
            notebooks.paragraph(f"Showing {len(records)} of {total} records"),
        ]
        return notebooks.card(f"Dataset {self.name}@{version.version}", self.url, parts)

    @property
    def url(self) -> str:
        """The address of the dataset's page in the web app."""
        query = "" if self._pin is None else f"?version={self._pin}"
        return notebooks.page_url(self._client, self.experiments, f"datasets/{self.dataset_id}{query}")

    @property
    def pinned(self) -> bool:
        """Whether this handle stays at one version. A pinned handle is read-only."""
        return self._pin is not None

    def info(self) -> api.DatasetInfo:
        """Returns all the dataset's facts in one request. Each of the properties below makes a request of its own."""
        return self._client.get(self._path, api.DatasetInfo, version=self._pin)

    def at(self, version: int | str | None = None) -> Self:
        """Returns a read-only handle on a version or label. The default is the version that this handle is at now."""
        info = self._client.get(
            self._path, api.DatasetInfo, version=self._pin if version is None else version
        )
        return type(self)(self._client, info, pinned=True)

    def splits(self, *, group_by: str = BY_CONVERSATION) -> SplitCounts:
        """Counts the records of each split, and the conversations or other groups that lie in several."""
        return self._client.get(f"{self._path}/splits", SplitCounts, version=self._pin, group_by=group_by)

    def __len__(self) -> int:
        return self.info().records

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator[Record]:
        return self.iter_records()

    @property
    def version(self) -> int:
        """The number of the version that this handle reads."""
        return self.info().version if self._pin is None else self._pin

    @property
    def digest(self) -> str:
        """A hash of the version's content."""
        return self.info().digest

    @property
    def chain(self) -> str:
        """A hash of the whole history up to the version."""
        return self.info().chain

    @property
    def tags(self) -> dict[str, str]:
        return self.info().tags

    @property
    def labels(self) -> dict[str, int]:
        """The version that each label points to."""
        return self.info().labels

    @property
    def description(self) -> str:
        return self.info().description

    @property
    def experiments(self) -> list[str]:
        return self.info().experiments

    @property
    def last_update_time(self) -> datetime:
        return self.info().last_update_time

    def infer_schema(self) -> api.InferredSchema:
        """Returns the types that the records hold under each key."""
        return self._client.get(f"{self._path}/schema", api.InferredSchema, version=self._pin)

    def _pages(self, action: str, reply: type[Page], **query: Any) -> Iterator[Page]:
        return self._client.pages(f"{self._path}/{action}", reply, **query)

    def iter_records(
        self,
        filter: str | None = None,
        *,
        search: str | None = None,
        sort: str | None = None,
        limit: int | None = None,
    ) -> Iterator[Record]:
        """Streams the records that match `filter` and contain the text `search`.

        They come in the order they were added, unless `sort` names a field. Use "-field" for descending order.
        """
        size = page_size(limit, MAX_PAGE_SIZE)
        pages = self._pages(
            "records", api.RecordPage, version=self._pin, filter=filter, search=search, sort=sort, limit=size
        )
        return islice(chain.from_iterable(page.records for page in pages), limit)

    def records(
        self,
        filter: str | None = None,
        *,
        search: str | None = None,
        sort: str | None = None,
        limit: int | None = None,
    ) -> list[Record]:
        """Returns the records of `iter_records` as a list."""
        if (search, sort, limit) == (None, None, None):
            return self._all_records(filter)
        return list(self.iter_records(filter, search=search, sort=sort, limit=limit))

    def count(self, filter: str | None = None, *, search: str | None = None) -> int:
        """Counts the records that match `filter` and contain the text `search`."""
        return self._client.get(
            f"{self._path}/records/count", api.Count, version=self._pin, filter=filter, search=search
        ).count

    def _all_records(self, filter: str | None) -> list[Record]:
        """Decodes each page while the server prepares the next."""
        query = {"version": self._pin, "filter": filter, "limit": _BULK_PAGE}
        records: list[Record] = []
        with ThreadPoolExecutor(1) as pool, _collector_paused():
            pages = self._pages("records", _UndecodedPage, **query)
            page = next(pages, None)
            while page:
                following = pool.submit(next, pages, None)
                records += _decode_records(page.records)
                page = following.result()
        return records

    def _columns(self, filter: str | None) -> dict[str, list[Any]]:
        records = self._all_records(filter)
        return {field: list(map(attrgetter(field), records)) for field in Record.__struct_fields__}

    def to_df(self, filter: str | None = None) -> "pd.DataFrame":
        """Returns a pandas DataFrame with a row for each record. The JSON columns hold plain Python values."""
        require_libraries("pandas", needed_by="to_df")
        import pandas as pd

        columns = self._columns(filter)
        # Left to guess, pandas would turn outputs of 1 and None into 1.0 and NaN.
        return pd.DataFrame(
            {
                name: pd.Series(values, dtype=object if name in _JSON_FIELDS else None)
                for name, values in columns.items()
            }
        )

    def to_arrow(self, filter: str | None = None) -> "pa.Table":
        """Returns an Arrow table with a row for each record.

        The JSON columns have Arrow's JSON type, which keeps every value exact.
        """
        require_libraries("pyarrow", needed_by="to_arrow")
        import pyarrow as pa

        def column(name: str, values: list[Any]) -> Any:
            if name in _JSON_FIELDS:
                return pa.array([None if value is None else dumps(value) for value in values], pa.json_())
            return pa.array(values, pa.timestamp("ms", "UTC") if name.endswith("_time") else pa.string())

        return pa.table({name: column(name, values) for name, values in self._columns(filter).items()})

    def export(
        self, target: str | Path | BinaryIO, format: str | None = None, progress: Progress | None = None
    ) -> None:
        """Writes one version to a file or a binary stream.

        `progress` is called with the fraction done, from 0 to 1. CSV, TSV and xlsx read the records twice, and the
        fraction starts again for the second pass.
        """
        from evalog.formats.files import ExportedVersion, write_records

        version = self.at()
        total = len(version)

        def records() -> Iterator[Record]:
            for number, record in enumerate(version, 1):
                if progress and (number % 1000 == 0 or number == total):
                    progress(number / total)
                yield record

        write_records(
            Path(target) if isinstance(target, str) else target,
            records,
            ExportedVersion(self.dataset_id, version.version),
            format,
        )

    def versions(self) -> list[api.Version]:
        """Returns the versions from 1 up to this handle's, oldest first."""
        last, found = self.version, list[api.Version]()
        for first in range(1, last + 1, MAX_PAGE_SIZE):
            limit = min(MAX_PAGE_SIZE, last + 1 - first)
            found += self._client.get(f"{self._path}/versions", list[api.Version], first=first, limit=limit)
        return found

    def log(self, limit: int | None = None) -> list[api.LogEntry]:
        """Returns what has happened to the dataset, newest first: versions, label moves, tags and deletion."""
        pages = self._pages("log", api.LogPage, limit=page_size(limit, MAX_PAGE_SIZE), version=self._pin)
        return list(islice(chain.from_iterable(page.entries for page in pages), limit))

    def iter_diff(self, old: int | str, new: int | str | None = None) -> Iterator[api.Change]:
        """Streams the changes that `diff` returns."""
        pages = self._pages(
            "diff", api.ChangePage, old=old, new=self._pin if new is None else new, limit=2000
        )
        return chain.from_iterable(page.changes for page in pages)

    def diff(self, old: int | str, new: int | str | None = None) -> list[api.Change]:
        """Returns how the records of version `new`, by default this handle's, differ from those of `old`."""
        return list(self.iter_diff(old, new))

    def record_history(self, record_id: str) -> list[api.RecordEvent]:
        """Returns every change to a record, oldest first."""
        return self._client.get(
            f"{self._path}/record-history", list[api.RecordEvent], record_id=record_id, version=self._pin
        )

    def blame(self, record_id: str) -> dict[str, api.FieldBlame]:
        """Returns the change that last set each field of a record, keyed by names like "expectations.guidelines"."""
        fields = self._client.get(
            f"{self._path}/blame", list[api.FieldBlame], record_id=record_id, version=self._pin
        )
        return {each.field: each for each in fields}

    def verify(self, expect: str | None = None) -> api.Verification:
        """Replays the dataset's events and compares the result with the tables.

        With `expect`, it also checks that some version has that chain value. It raises IntegrityError if a check
        fails.
        """
        return self._client.post(f"{self._path}/verify", api.Verification, {"expect": expect})
