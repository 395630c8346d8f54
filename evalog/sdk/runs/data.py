"""What users pass as the `data` of a run: a dataset, a file, a table, or any iterable of rows."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from evalog.schemas.api.runs import DatasetUse
from evalog.schemas.errors import InvalidInputError, NotFoundError
from evalog.schemas.names import check_name
from evalog.schemas.records import Record
from evalog.schemas.splits import SPLIT_TAG
from evalog.sdk.datasets.reader import DatasetReader

FROM_DATASET = "dataset"
IN_MEMORY = "memory"
FILE_PREFIX = "file:"
_DATA_SUFFIXES = (".jsonl", ".json", ".csv", ".tsv", ".parquet")


class RunData(NamedTuple):
    """The rows of a run, which are Records if there is a `dataset`. `origin` says where they came from."""

    rows: Iterable[Any]
    dataset: DatasetUse | None = None
    origin: str | None = None


def open_data(data: Any, filter: str | None = None, split: str | None = None) -> RunData:
    """Opens the data of a run. A dataset is pinned at its current version.

    Text names a file or a folder of data files if one exists, and otherwise a dataset.
    """
    if split is not None:
        if not isinstance(split, str):
            raise InvalidInputError(f"split is the name of one split, such as 'test', not {split!r}")
        check_name(split, "a split's name")
    if isinstance(data, str) and not holds_data(data):
        data = _named_dataset(data)
    if isinstance(data, DatasetReader):
        pinned = data if data.pinned else data.at()
        use = DatasetUse(pinned.dataset_id, pinned.version, filter=filter)
        records = _records_in_split(pinned, filter, split) if split else pinned.iter_records(filter)
        return RunData(records, dataset=use, origin=FROM_DATASET)
    if filter:
        raise InvalidInputError("a filter selects records of a dataset, and this data is not one")
    source = _open_rows(data)
    return source._replace(rows=_rows_in_split(source.rows, split)) if split else source


def _records_in_split(dataset: DatasetReader, filter: str | None, split: str) -> Iterator[Record]:
    # The user's filter is sent unchanged, so that an error in it names the right position.
    quoted = split.replace("'", "''")
    found = False
    for record in dataset.iter_records(filter or f"tags.{SPLIT_TAG} = '{quoted}'"):
        if record.tags.get(SPLIT_TAG) == split:
            found = True
            yield record
    if not found:
        existing = dataset.splits().records
        if filter and split in existing:
            raise InvalidInputError(f"no record of the split {split!r} matches the filter")
        raise _no_such_split(f"{dataset.name}@{dataset.version}", split, existing)


def _rows_in_split(rows: Iterable[Any], split: str) -> Iterator[Any]:
    existing = set()
    for row in rows:
        match row:
            case {"tags": {"split": str(name)}} | {"split": str(name)}:
                existing.add(name)
                if name == split:
                    yield row
    if split not in existing:
        raise _no_such_split("the data", split, existing)


def _no_such_split(data: str, split: str, existing: Collection[str]) -> InvalidInputError:
    known = f"its splits are {', '.join(map(repr, sorted(existing)))}" if existing else "it has no splits"
    return InvalidInputError(f"{data} has no record in the split {split!r}; {known}")


def _open_rows(data: Any) -> RunData:
    if isinstance(data, str | Path):
        from evalog.formats.files import read_rows

        path = Path(data).expanduser()
        if not (files := _data_files(path) if path.is_dir() else [path]):
            raise InvalidInputError(f"the folder {path} has no {', '.join(_DATA_SUFFIXES)} file")
        return RunData(
            (row for file in files for _, row in read_rows(file)), origin=f"{FILE_PREFIX}{path.absolute()}"
        )
    if hasattr(data, "iloc") or hasattr(data, "schema"):
        from evalog.formats.files import rows_from_table

        return RunData(rows_from_table(data), origin=IN_MEMORY)
    if isinstance(data, Mapping | bytes) or not isinstance(data, Iterable):
        raise InvalidInputError(
            f"data is a dataset, a file, a table or a list of rows, not a {type(data).__name__}"
        )
    return RunData(_as_dicts(data), origin=IN_MEMORY)


def _data_files(folder: Path) -> list[Path]:
    return [
        path
        for path in sorted(folder.rglob("*"))
        if path.suffix.lower() in _DATA_SUFFIXES
        and path.is_file()
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    ]


def holds_data(name: str | Path) -> bool:
    try:
        path = Path(name).expanduser()
        return path.is_file() or (name != "" and path.is_dir() and bool(_data_files(path)))
    except (OSError, RuntimeError):
        return False


def _named_dataset(name: str) -> DatasetReader:
    from evalog.sdk.datasets.dataset import get_dataset

    try:
        return get_dataset(name)
    except NotFoundError as error:
        raise NotFoundError(f"there is no file {name!r}, and {error}") from None


def _as_dicts(rows: Iterable[Any]) -> Iterator[Any]:
    return (msgspec.structs.asdict(row) if isinstance(row, Record) else row for row in rows)
