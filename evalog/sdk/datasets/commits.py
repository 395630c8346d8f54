"""Sends a commit of any size, and waits for its outcome."""

import logging
import time
import uuid
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from hashlib import sha256
from typing import Any, TypedDict, TypeVar

from msgspec.structs import asdict

from evalog.schemas.api.adding_traces import AddedTraces
from evalog.schemas.api.datasets import CommitReply, OnConflict, Version
from evalog.schemas.errors import InvalidInputError, NotFoundError, TooLargeError, UnavailableError
from evalog.schemas.events.base import MessageRef
from evalog.schemas.limits import MAX_RECORD_BYTES, MIB
from evalog.schemas.notes import describe_notes
from evalog.schemas.records import in_record
from evalog.schemas.traces import Trace
from evalog.schemas.values import JsonObject, encode_exactly
from evalog.sdk.client import Client
from evalog.sdk.datasets.adding_traces import VersionFromTraces, require_a_record

logger = logging.getLogger(__name__)

Reply = TypeVar("Reply", bound=CommitReply)

_UPLOAD_BYTES = 8 * MIB
_REASONS_LOGGED = 10
# An edit that names a trace is small but costs the server a lot of work, so it counts as this many bytes.
_TRACE_WEIGHT = 8192
_NOT_RECORD_FIELDS = frozenset(
    ("op", "remove", "span", "redact_patterns", "seen", "base_version", "on_conflict", "sheet")
)


class WriteOptions(TypedDict, total=False):
    """The options that every write of records takes."""

    message: str | None
    # The write raises ConflictError unless the dataset is at this version.
    expected_version: int | None
    # The version that the write was prepared from. It is merged, key by key, with what has changed since.
    base_version: int | None
    # Repeating a write with the same id, even from another process, returns the first outcome.
    commit_id: str | None


class EditOptions(WriteOptions, total=False):
    """The options of a write that gives values."""

    # For a value that has also changed since `base_version`: "mine" writes it, and "theirs" leaves it. By default, the
    # write raises ConflictError.
    on_conflict: OnConflict | None


def merge_edits(rows: Any) -> Iterator[Any]:
    """Turns the argument of `merge_records` into edits."""
    if hasattr(rows, "iloc") or hasattr(rows, "schema"):
        from evalog.formats.files import rows_from_table

        rows = rows_from_table(rows)
    elif isinstance(rows, Mapping | str | bytes) or not isinstance(rows, Iterable):
        raise InvalidInputError(
            f"merge_records takes a list of records or a table, not a {type(rows).__name__}"
        )
    for index, row in enumerate(rows):
        if isinstance(row, Trace):
            yield {"op": "trace", "source": {"trace": {"trace_id": row.trace_id}}}
        elif not isinstance(row, dict | Mapping) or _NOT_RECORD_FIELDS.isdisjoint(row):
            yield row
        else:
            raise in_record(
                index, InvalidInputError(f"unknown field {min(_NOT_RECORD_FIELDS.intersection(row))!r}")
            )


def encode_edit(index: int, edit: Any) -> bytes:
    try:
        encoded = encode_exactly(edit, "")
        # The server applies the exact limit. This check only avoids uploading a record that is far too large.
        if len(encoded) > 2 * MAX_RECORD_BYTES:
            raise TooLargeError(
                f"the record has {len(encoded) / MIB:.1f} MiB; the limit is {MAX_RECORD_BYTES // MIB} MiB"
            )
    except InvalidInputError as error:
        raise in_record(index, error) from None
    return encoded


def _request_body(first_index: int, edits: list[bytes], **fields: Any) -> bytes:
    """Builds a request body from `fields` and from edits that are already encoded as JSON."""
    return encode_exactly({"first_index": first_index, **fields}, "")[:-1] + b',"edits":[%b]}' % b",".join(
        edits
    )


def _wait_for_parts(uploads: list[Future[list[MessageRef]]]) -> list[MessageRef]:
    """Waits for the uploads, and returns the references to their parts. Raises the error of one that failed."""
    return [part for upload in uploads for part in upload.result()]


class Committer:
    """Sends the commits of one dataset."""

    def __init__(self, client: Client, dataset_id: str) -> None:
        self._client = client
        self._path = f"/datasets/{dataset_id}"

    def edit(
        self, edits: Iterable[Any], seen: Callable[[list[bytes]], None] = lambda _: None, /, **options: Any
    ) -> Version:
        """Commits the edits without holding them all in memory.

        All but the last few megabytes are uploaded first, as parts. Each part is uploaded while the next is being
        encoded. `seen` is called with the JSON of each request's edits. What was not applied is logged.
        """
        if options.get("on_conflict") is None:
            options.pop("on_conflict", None)
        merging = {name: options[name] for name in ("base_version", "on_conflict") if name in options}
        uploaded = sha256()
        uploads: list[Future[list[MessageRef]]] = []
        pending: list[bytes] = []
        sent = size = 0
        with ThreadPoolExecutor(1) as pool:
            try:
                for index, edit in enumerate(edits):
                    if size > _UPLOAD_BYTES:
                        _wait_for_parts(uploads[-1:])
                        uploaded.update(body := _request_body(sent, pending, **merging))
                        uploads.append(
                            pool.submit(self._client.post, f"{self._path}/parts", list[MessageRef], body)
                        )
                        seen(pending)
                        pending, sent, size = [], index, 0
                    pending.append(encoded := encode_edit(index, edit))
                    size += _TRACE_WEIGHT if encoded.startswith(b'{"op":"trace"') else len(encoded)
            except Exception:
                # If the server refused the last upload, raise that error instead, as it is about an earlier record.
                _wait_for_parts(uploads[-1:])
                raise
        parts = _wait_for_parts(uploads)
        options = _with_commit_id(options) | ({"parts_digest": uploaded.hexdigest()} if parts else {})
        body = _request_body(sent, pending, parts=parts, **options)
        version = self._version(self._send("POST", "commits", CommitReply, options["commit_id"], body))
        seen(pending)
        if notes := describe_notes(version):
            logger.warning("%s", notes)
        if version.clashed:
            logger.warning(
                "%d of the traces were left out, since only redaction makes their inputs the same as another record's",
                version.clashed,
            )
        return version

    def add_traces(self, request: JsonObject) -> VersionFromTraces:
        request = _with_commit_id(request)
        reply = self._send("POST", "traces", AddedTraces, request["commit_id"], request)
        require_a_record(reply.traces)
        version = VersionFromTraces(**asdict(self._version(reply)), traces=reply.traces)
        version.clashed = sum(each.result == "clashed" for each in reply.traces)
        for reason, number in Counter(each.reason for each in version.left_out).most_common(_REASONS_LOGGED):
            logger.warning("left out %d of %d traces: %s", number, len(reply.traces), reason)
        return version

    def send(self, method: str, action: str, **fields: Any) -> Version:
        """Sends a commit that has no edits, such as a restore or a label move."""
        fields = _with_commit_id(fields)
        return self._version(self._send(method, action, CommitReply, fields["commit_id"], fields))

    def _send(self, method: str, action: str, reply: type[Reply], commit_id: str, body: Any) -> Reply:
        try:
            return self._client.call(method, f"{self._path}/{action}", reply, body)
        except UnavailableError as error:
            advice = f"repeating the write with commit_id={commit_id!r} applies it at most once"
            raise UnavailableError(f"{error}; {advice}", commit_id=commit_id) from None

    def _version(self, reply: CommitReply) -> Version:
        return reply.version or self.wait_for_outcome(reply.commit_id)

    def wait_for_outcome(self, commit_id: str) -> Version:
        """Polls for the outcome of a commit that the server has accepted.

        The commit is in the log and is sure to get an outcome, so there is no time limit.
        """
        while True:
            time.sleep(0.1)
            try:
                if version := self._client.get(
                    f"{self._path}/commits", CommitReply, commit_id=commit_id
                ).version:
                    return version
            except NotFoundError as error:
                if not error.details.get("pending"):
                    raise
            except UnavailableError as error:
                cause = f"commit {commit_id} was accepted and is durable, but is not yet visible: {error}"
                raise UnavailableError(cause, commit_id=commit_id, accepted=True) from None


def _with_commit_id(options: dict[str, Any]) -> dict[str, Any]:
    """Returns the options with a commit id and a message filled in."""
    return {
        **options,
        "commit_id": options.get("commit_id") or uuid.uuid4().hex,
        "message": options.get("message") or "",
    }
