"""The supported file formats, and choosing the one that a file has."""

import re
from pathlib import Path

from evalog.dependencies import require_libraries
from evalog.schemas.errors import InvalidInputError

FORMATS = ("jsonl", "json", "csv", "tsv", "parquet", "xlsx")
_OTHER_NAMES = {"ndjson": "jsonl", "tab": "tsv", "pq": "parquet"}
_COMPRESSED = re.compile(r"\.(?:gz|gzip|bz2|xz|zst|zip)\Z", re.IGNORECASE)
_LIBRARIES = {"parquet": ("pyarrow",), "xlsx": ("openpyxl", "xlsxwriter")}


def format_to_read(path: Path, format: str | None) -> str:
    """As `choose_format`, but looks past the extension of a compressed file."""
    if format:
        return choose_format(path, _COMPRESSED.sub("", format))
    return choose_format(path.with_name(_COMPRESSED.sub("", path.name) or path.name), None)


def choose_format(path: Path | None, format: str | None) -> str:
    """Returns `format` if it is given, or else the format of the extension. With no path, that is JSON Lines."""
    name = (format or (path.suffix if path else "jsonl")).lower().removeprefix(".")
    name = _OTHER_NAMES.get(name, name)
    if name in FORMATS:
        require_libraries(*_LIBRARIES.get(name, ()), needed_by=f"the {name} format")
        return name
    known = ", ".join(FORMATS)
    if format or not path:
        raise InvalidInputError(f"{format!r} is not a file format; use one of {known}")
    raise InvalidInputError(f"{path.name}: the extension names no known format; use one of {known}")
