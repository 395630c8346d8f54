"""Flow folders as they travel: in JSON, and as zip archives."""

import io
import zipfile
import zlib
from collections.abc import Collection
from contextlib import suppress
from pathlib import PurePosixPath

from evalog.flows.loading.connection_files import holds_connection
from evalog.flows.loading.flow import FLOW_FILE
from evalog.flows.loading.snapshot import MAX_FILE_BYTES, MAX_SNAPSHOT_BYTES, is_left_out
from evalog.schemas.api.flows import FlowContent
from evalog.schemas.errors import InvalidInputError, TooLargeError
from evalog.schemas.limits import MIB

Files = dict[str, bytes]

_MOST_FILES = 1000
_LONGEST_PATH = 255
_FLOW_FILES = (FLOW_FILE, "flow.dag.yml")
# The other methods inflate a whole block at once, however little is asked for.
_BOUNDED_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)


def _check_path(path: str) -> None:
    if {"", ".", ".."} & set(path.split("/")) or "\\" in path or not path.isprintable():
        raise InvalidInputError(f"{path!r} is not a path inside a flow folder")
    if len(path.encode()) > _LONGEST_PATH:
        raise InvalidInputError(f"the path {path[:40]!r}… is over {_LONGEST_PATH} bytes")


def _check_sizes(sizes: dict[str, int]) -> None:
    if len(sizes) > _MOST_FILES:
        raise TooLargeError(f"the folder has {len(sizes)} files; the limit is {_MOST_FILES}")
    for path, size in sizes.items():
        if size > MAX_FILE_BYTES:
            raise TooLargeError(f"the file {path!r} is over the limit of {MAX_FILE_BYTES // MIB} MiB")
    if sum(sizes.values()) > MAX_SNAPSHOT_BYTES:
        raise TooLargeError(f"the folder is over the limit of {MAX_SNAPSHOT_BYTES // MIB} MiB")


def checked(files: Files) -> Files:
    _check_sizes({path: len(content) for path, content in files.items()})
    for path, content in files.items():
        _check_path(path)
        if is_left_out(path) or holds_connection(path, content):
            raise InvalidInputError(f"{path!r} cannot be kept in a flow; put secrets in a connection")
        if clash := next((each for each in map(str, PurePosixPath(path).parents) if each in files), None):
            raise InvalidInputError(f"{clash!r} is both a file and a folder")
    if FLOW_FILE not in files:
        raise InvalidInputError(f"the folder has no {FLOW_FILE}")
    return dict(sorted(files.items()))


def content_of(files: Files) -> FlowContent:
    text = {}
    for path, content in files.items():
        with suppress(UnicodeDecodeError):
            if b"\0" not in content:
                text[path] = content.decode()
    return FlowContent(text, {path: content for path, content in files.items() if path not in text})


def _flow_paths(paths: Collection[str]) -> dict[str, str]:
    """Where each uploaded file goes. The flow may be in a subfolder; secrets and clutter are left out."""
    for path in paths:
        _check_path(path)
    kept = [path for path in paths if not is_left_out(path) and not path.startswith("__MACOSX/")]
    found = sorted((path.count("/"), path) for path in kept if PurePosixPath(path).name in _FLOW_FILES)
    if not found:
        raise InvalidInputError(f"the folder has no {FLOW_FILE}")
    (depth, flow_file), *others = found
    if others and others[0][0] == depth:
        raise InvalidInputError(
            f"there are several flows, such as {flow_file} and {others[0][1]}; upload one"
        )
    root = flow_file.removesuffix(PurePosixPath(flow_file).name)
    return {path: path.removeprefix(root) for path in kept if path.startswith(root)} | {flow_file: FLOW_FILE}


def _without_connections(files: Files) -> Files:
    return {path: content for path, content in files.items() if not holds_connection(path, content)}


def from_folder(files: Files) -> Files:
    return _without_connections({target: files[path] for path, target in _flow_paths(files).items()})


def from_archive(archive: bytes) -> Files:
    """Nothing is extracted to disk, and no entry is read past the size that was checked."""
    try:
        with zipfile.ZipFile(io.BytesIO(archive)) as zipped:
            entries = {each.filename.replace("\\", "/"): each for each in zipped.infolist() if each.filename}
            entries = {path: each for path, each in entries.items() if not path.endswith("/")}
            wanted = {target: entries[path] for path, target in _flow_paths(entries).items()}
            _check_sizes({path: entry.file_size for path, entry in wanted.items()})
            return _without_connections({path: _read(zipped, entry) for path, entry in wanted.items()})
    except InvalidInputError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise InvalidInputError(f"this is not a readable zip archive: {error}") from None


def _read(zipped: zipfile.ZipFile, entry: zipfile.ZipInfo) -> bytes:
    if entry.compress_type not in _BOUNDED_METHODS:
        raise InvalidInputError(f"{entry.filename!r} is not compressed with deflate, the usual zip method")
    with zipped.open(entry) as file:
        return file.read(entry.file_size + 1)


def to_archive(files: Files) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as zipped:
        for path, content in files.items():
            zipped.writestr(path, content)
    return buffer.getvalue()
