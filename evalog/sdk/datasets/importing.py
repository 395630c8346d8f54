"""Sends a file's rows to the server in one request, to preview them or to import them."""

import logging
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from msgspec.structs import asdict

from evalog.schemas.api.importing import (
    CancelReply,
    Creation,
    ImportPreview,
    ImportReply,
    OnDisagreement,
)
from evalog.schemas.errors import EvalogError, InvalidInputError, UnavailableError
from evalog.schemas.limits import MAX_NAME_LENGTH
from evalog.schemas.notes import describe_notes
from evalog.schemas.records import CONTENT_FIELDS
from evalog.schemas.sequences import listed
from evalog.schemas.values import encode_exactly
from evalog.sdk.client import Client
from evalog.sdk.datasets.commits import Committer, EditOptions, encode_edit
from evalog.sdk.datasets.merging import VersionFromRows
from evalog.sdk.datasets.reader import Progress

if TYPE_CHECKING:
    from evalog.formats.files import RecordFile

logger = logging.getLogger(__name__)

_CHUNK_BYTES = 256 * 1024
_CANCEL_SECONDS = 10
_NOTHING_IMPORTED = "nothing was imported"


class ImportOptions(EditOptions, total=False):
    """The options of an import and of its preview."""

    # By default, the file's extension gives its format.
    format: str | None
    # The columns for each field.
    inputs: Sequence[str]
    expectations: Sequence[str]
    outputs: Sequence[str]
    tags: Sequence[str]
    # The place of single columns, such as {"Answer": "expected_response"}.
    mapping: Mapping[str, str]
    # Rows that are for one record and disagree refuse the import, unless this is "first" or "last".
    on_disagreement: OnDisagreement
    progress: Progress | None


class ImportedVersion(VersionFromRows, kw_only=True):
    """The version that an import made, and what became of the file's rows."""

    dataset_id: str
    # The records that the file names and leaves as they were.
    unchanged: int
    # For each field, how many records lost it.
    fields_removed: dict[str, int]

    # msgspec would otherwise give this class an equality of its own.
    __eq__ = VersionFromRows.__eq__
    __ne__ = VersionFromRows.__ne__


class FileImport:
    """One file on its way into one dataset. With `create`, the server creates that once it has checked every row."""

    def __init__(
        self,
        client: Client,
        dataset_id: str,
        file: "str | Path | RecordFile",
        create: Creation | None = None,
        **given: Unpack[ImportOptions],
    ) -> None:
        from evalog.formats.files import ColumnChoice, FileEdits, RecordFile

        options: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
        format = options.pop("format", None)
        columns: dict[str, Any] = {field: listed(options.pop(field, ())) for field in CONTENT_FIELDS}
        if not isinstance(mapping := options.pop("mapping", {}), Mapping):
            raise InvalidInputError(
                'mapping is a dict from columns to places, such as {"Answer": "expected_response"}'
            )
        # A caller who opened the file shows its remarks.
        self._logs_remarks = not isinstance(file, RecordFile)
        if not isinstance(file, RecordFile):
            file = RecordFile(Path(file), format, ColumnChoice(**columns, mapping=mapping))
        self._client, self._file, self._create = client, file, create
        self._edits = FileEdits(
            file,
            dataset_id,
            base_version=options.pop("base_version", None),
            on_conflict=options.pop("on_conflict", None),
        )
        self._path = f"/datasets/{dataset_id}/import"
        self._progress: Progress | None = options.pop("progress", None)
        self._is_callers_id = bool(options.get("commit_id"))
        self._commit_id: str = options.get("commit_id") or uuid.uuid4().hex
        self._options = {
            "base_version": self._edits.base_version,
            **options,
            "commit_id": self._commit_id,
            "file_name": file.path.name.encode(errors="replace").decode()[:MAX_NAME_LENGTH],
            "create": create,
        }
        # The server commits nothing until it has the last row.
        self._may_have_arrived = False

    def preview(self) -> ImportPreview:
        with self._reading():
            preview = self._client.post(f"{self._path}/edits/preview", ImportPreview, self._body)
            self._edits.place_preview(preview)
        return preview

    def run(self) -> ImportedVersion:
        """If it is interrupted, or the server is lost, the exception says whether the file was imported."""
        try:
            with self._reading():
                return self._send()
        except KeyboardInterrupt:
            raise KeyboardInterrupt(self._cancel()) from None
        except UnavailableError as error:
            outcome = self._cancel()
            raise UnavailableError(
                f"{error}; {outcome}", **error.details | {"commit_id": self._commit_id}
            ) from None

    @contextmanager
    def _reading(self) -> Iterator[None]:
        """The remarks are logged last, since any row may add one."""
        try:
            with self._edits.locating_errors():
                yield
        finally:
            for remark in self._file.remarks if self._logs_remarks else ():
                logger.warning("%s: %s", self._file.path.name, remark)

    def _send(self) -> ImportedVersion:
        reply = self._client.post(f"{self._path}/edits", ImportReply, self._body)
        committer, removed = Committer(self._client, reply.dataset_id), reply.fields_removed
        version = reply.version = reply.version or committer.wait_for_outcome(reply.commit_id)
        if removed is None and version.updated:
            path = f"/datasets/{reply.dataset_id}/import/removed-fields"
            removed = self._client.get(path, dict[str, int], number=version.number)
        self._edits.place_reply(reply)
        if notes := describe_notes(version):
            logger.warning("%s", notes)
        return ImportedVersion(
            **asdict(version),
            **asdict(reply.counts),
            dataset_id=reply.dataset_id,
            unchanged=reply.counts.unchanged(version),
            fields_removed=removed or {},
        )

    def _body(self) -> Iterator[bytes]:
        lines, size = [encode_exactly(self._options, "")], 0
        try:
            for index, edit in enumerate(self._edits):
                if self._progress and index % 1000 == 0:
                    self._progress(self._file.progress)
                lines.append(encoded := encode_edit(index, edit))
                if (size := size + len(encoded)) > _CHUNK_BYTES:
                    yield b"\n".join(lines) + b"\n"
                    lines, size = [], 0
        except OSError as error:
            # The HTTP library would take this for a fault of the connection.
            raise InvalidInputError(f"{self._file.path}: cannot read the file: {error}") from None
        yield b"\n".join(lines) + b"\n"
        self._may_have_arrived = True

    def _cancel(self) -> str:
        """Stops the import if that can still be done, and says how it ended."""
        if not self._may_have_arrived:
            return _NOTHING_IMPORTED
        # Cancelling uses the id up, and a caller who chose it will want to try again with it.
        if not self._is_callers_id:
            cancellation = {"commit_id": self._commit_id, "create": self._create}
            with suppress(EvalogError, KeyboardInterrupt):
                reply = self._client.call(
                    "POST", f"{self._path}/cancel", CancelReply, cancellation, seconds=_CANCEL_SECONDS
                )
                if reply.version and (reply.version.added or reply.version.updated or reply.version.removed):
                    return f"it was too late to stop: the file was imported as version {reply.version.number}"
                self._commit_id = uuid.uuid4().hex
                return _NOTHING_IMPORTED
        return (
            "the file may have been imported; "
            f"repeating the import with commit_id={self._commit_id!r} applies it at most once"
        )
