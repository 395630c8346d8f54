"""Text files inside gzip, read with a bound on how far they expand."""

import gzip
import zlib
from pathlib import Path
from typing import BinaryIO, cast

from evalog.schemas.errors import InvalidInputError
from evalog.schemas.limits import MAX_REQUEST_BYTES

BROKEN_GZIP = (gzip.BadGzipFile, EOFError, zlib.error)
_GZIP = b"\x1f\x8b"
_OTHERS = {b"PK\x03\x04": "zip", b"\x28\xb5\x2f\xfd": "zstd", b"BZh91AY": "bzip2", b"\xfd7zXZ": "xz"}
# Text seldom shrinks to less than a tenth. A small file may always expand to the size of the largest upload.
MOST_TIMES = 30


class ExpandsTooFar(Exception):
    """Raised while reading. It is no InvalidInputError, so that the reader of the text can add the file's name."""


def is_gzip(path: Path) -> bool:
    with path.open("rb") as stream:
        return stream.read(len(_GZIP)) == _GZIP


def open_plain(stream: BinaryIO, size: int) -> BinaryIO:
    """The content of a file of `size` bytes, which is decompressed as it is read if it is gzip."""
    start = stream.read(8)
    stream.seek(0)
    if start.startswith(_GZIP):
        return cast(BinaryIO, _BoundedGzip(stream, max(MAX_REQUEST_BYTES, MOST_TIMES * size)))
    for mark, name in _OTHERS.items():
        if start.startswith(mark):
            advice = "; if it is a workbook, name it .xlsx" * (name == "zip")
            raise InvalidInputError(f"the file is compressed with {name}; decompress it, or use gzip{advice}")
    return stream


class _BoundedGzip(gzip.GzipFile):
    def __init__(self, stream: BinaryIO, limit: int) -> None:
        super().__init__(fileobj=stream, mode="rb")
        self._limit = limit

    def read1(self, size: int = -1) -> bytes:
        """Text is read through this method."""
        content = super().read1(size)
        if self.tell() > self._limit:
            raise ExpandsTooFar(
                f"the file expands to over {self._limit:,} bytes, which is more than {MOST_TIMES} times its size; "
                "decompress it first"
            )
        return content
