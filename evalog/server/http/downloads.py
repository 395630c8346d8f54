"""Replying with a file."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import BinaryIO

from litestar.response import Stream

from evalog.schemas.limits import MIB


def download(write: Callable[[BinaryIO], object], name: str) -> Stream:
    """The file is written whole before it is sent, so that a fault is an error and not half a file."""
    with ExitStack() as stack:
        file = stack.enter_context(tempfile.TemporaryFile())
        write(file)
        stack.pop_all()
    return Stream(_chunks(file), headers={"Content-Disposition": f'attachment; filename="{name}"'})


def _chunks(file: BinaryIO) -> Iterator[bytes]:
    with file:
        file.seek(0)
        while chunk := file.read(MIB):
            yield chunk
