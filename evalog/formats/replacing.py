"""Writing a file completely or not at all."""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from evalog.schemas.errors import InvalidInputError


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Opens a temporary file, which replaces `path` only if the block ends without an error."""
    if path.exists() and not path.is_file():
        # A pipe or a device cannot be replaced.
        with _create(path, path) as stream:
            yield stream
        return
    final = path.resolve()
    partial = final.with_name(f".evalog-{secrets.token_hex(8)}.partial")
    stream = _create(partial, path)
    try:
        with stream:
            if final.exists():
                shutil.copymode(final, partial)
            yield stream
        partial.replace(final)
    finally:
        partial.unlink(missing_ok=True)


def _create(path: Path, shown: Path) -> BinaryIO:
    try:
        return path.open("wb")
    except OSError as error:
        raise InvalidInputError(f"{shown}: cannot write the file: {error.strerror}") from None
