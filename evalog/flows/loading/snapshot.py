"""A flow's files at one moment, for a run to pin."""

import hashlib
import json
import os
from collections.abc import Iterator, Sequence
from fnmatch import fnmatch
from pathlib import Path, PurePosixPath

import msgspec

from evalog.flows.loading.connection_files import is_connection_file
from evalog.schemas.errors import InvalidInputError
from evalog.schemas.limits import MIB

MAX_FILE_BYTES = 4 * MIB
MAX_SNAPSHOT_BYTES = 32 * MIB

_SECRET_FILES = (".env", ".env.*", "*.env", ".envrc")
_CLUTTER = (
    *("__pycache__", "*.pyc", ".*_cache", ".cache", ".ipynb_checkpoints", ".DS_Store"),
    *(".git", ".hg", ".promptflow", ".runs", ".tox", ".venv", "node_modules"),
)


class FlowSnapshot(msgspec.Struct, frozen=True):
    """A flow's files, its additional includes among them, by their paths relative to the flow folder."""

    files: dict[str, bytes]
    # The SHA-256 of each file that is too large to keep. These count towards the digest.
    omitted: dict[str, str] = {}

    @property
    def digest(self) -> str:
        hashes = {path: hashlib.sha256(content).hexdigest() for path, content in self.files.items()}
        return hashlib.sha256(json.dumps(hashes | self.omitted, sort_keys=True).encode()).hexdigest()

    def check_paths(self) -> None:
        for path in self.files:
            if (
                not path
                or "\0" in path
                or PurePosixPath(path).is_absolute()
                or ".." in PurePosixPath(path).parts
            ):
                raise InvalidInputError(f"{path!r} is not a path inside a flow folder")

    def write(self, folder: Path) -> None:
        self.check_paths()
        for path, content in self.files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(content)


def is_left_out(path: str) -> bool:
    """Whether a snapshot would leave this file out, as a secret or as clutter."""
    return any(fnmatch(part, pattern) for part in path.split("/") for pattern in _CLUTTER + _SECRET_FILES)


def list_files(folder: Path, includes: Sequence[str], *, secrets: bool = False) -> dict[str, Path]:
    """Maps the name of each file of a flow to its path. An included file hides a local one of the same name."""
    left_out = _CLUTTER if secrets else _CLUTTER + _SECRET_FILES
    files = {name: path for child in folder.iterdir() for name, path in _walk(child, child.name, left_out)}
    for include in includes:
        path = folder / include
        # The path is not resolved, so that a symbolic link is included under its own name.
        files.update(_walk(path, Path(os.path.normpath(path)).name, left_out))
    return {name: path for name, path in sorted(files.items()) if secrets or not is_connection_file(path)}


def _walk(
    path: Path, name: str, left_out: Sequence[str], above: tuple[Path, ...] = ()
) -> Iterator[tuple[str, Path]]:
    if any(fnmatch(path.name, pattern) for pattern in left_out):
        return
    if path.is_file():
        yield name, path
    elif path.is_dir() and not (path / "pyvenv.cfg").exists() and not (path / "conda-meta").exists():
        real = path.resolve()
        # Following a link to one of its own parent folders would never end.
        if not any(parent.is_relative_to(real) for parent in (*above, path.parent.resolve())):
            for child in path.iterdir():
                yield from _walk(child, f"{name}/{child.name}", left_out, (*above, real))


def take_snapshot(files: dict[str, Path]) -> FlowSnapshot:
    kept, omitted = {}, {}
    room = MAX_SNAPSHOT_BYTES
    # The smallest files are taken first, so that data files never crowd out code.
    for size, name in sorted((path.stat().st_size, name) for name, path in files.items()):
        if size <= min(room, MAX_FILE_BYTES):
            kept[name] = files[name].read_bytes()
            room -= size
        else:
            with files[name].open("rb") as file:
                omitted[name] = hashlib.file_digest(file, "sha256").hexdigest()
    return FlowSnapshot(files=dict(sorted(kept.items())), omitted=omitted)
