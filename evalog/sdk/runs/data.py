"""What users pass as the `data` of a run: a dataset, a file, a table, or any iterable of rows."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from evalog.schemas.api.runs import DatasetUse
from evalog.schemas.errors import InvalidInputError, NotFoundError
from evalog.schemas.records import Record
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


def open_data(data: Any, filter: str | None = None) -> RunData:
    """Opens the data of a run. A dataset is pinned at its current version.

    Text names a file or a folder of data files if one exists, and otherwise a dataset.
    """
    if isinstance(data, str) and not holds_data(data):
        data = _named_dataset(data)
    if isinstance(data, DatasetReader):
        pinned = data if data.pinned else data.at()
        use = DatasetUse(pinned.dataset_id, pinned.version, filter=filter)
        return RunData(pinned.iter_records(filter), dataset=use, origin=FROM_DATASET)
    if filter:
        raise InvalidInputError("a filter selects records of a dataset, and this data is not one")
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
