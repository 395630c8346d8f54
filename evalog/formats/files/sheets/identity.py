"""Telling the next round of one sheet from another person's copy of the same export.

The two can have the very same cells. Yet in the first, a cell with its exported value undoes the sheet's earlier edit,
and in the second it is no edit at all. So a file counts as the same sheet only if all that is known of it agrees.
"""

import re
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from evalog.schemas.hashes import hash_of

_PROPERTIES_BYTES = 65_536
_SAVED_BY = re.compile(rb"lastModifiedBy>([^<]+)<")


def sheet_identity(path: Path, name: str | None) -> str:
    """Stands for the file's name, or else its full path, and for whoever last saved it."""
    where = (name or str(path.resolve())).encode(errors="surrogatepass")
    return hash_of(where, _saved_by(path)).hex()[:32]


def _saved_by(path: Path) -> bytes:
    """The user name that a spreadsheet writes into a workbook. Other files have none."""
    try:
        with ZipFile(path) as archive, archive.open("docProps/core.xml") as properties:
            found = _SAVED_BY.search(properties.read(_PROPERTIES_BYTES))
    except (BadZipFile, KeyError):
        return b""
    return found[1].strip() if found else b""
