"""Sending a commit of any size, and seeing it through to its outcome."""

import time
import uuid
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from evalog.schemas.api.datasets import CommitReply, Version
from evalog.schemas.errors import InvalidInputError, NotFoundError, TooLargeError, UnavailableError
from evalog.schemas.events.base import MessageRef
from evalog.schemas.limits import MAX_RECORD_BYTES, MIB
from evalog.schemas.records import in_record
from evalog.schemas.traces import Trace
from evalog.schemas.values import JsonObject, encode_exactly
from evalog.sdk.client import Client

_UPLOAD_BYTES = 8 * MIB
# A trace costs the server far more than the few bytes that name it.
_TRACE_WEIGHT = 8192
_NOT_RECORD_FIELDS = frozenset(("op", "remove", "span", "redact_patterns"))


def trace_edit(trace: Trace | str, **mapping: Any) -> JsonObject:
    trace_id = trace.trace_id if isinstance(trace, Trace) else trace
    return {"op": "trace", "source": {"trace": {"trace_id": trace_id}}, **mapping}


def merge_edits(rows: Any) -> Iterator[Any]:
    """Whatever `merge_records` takes, as edits."""
    if hasattr(rows, "iloc") or hasattr(rows, "schema"):
        from evalog.formats.files import rows_from_table

        rows = rows_from_table(rows)
    elif isinstance(rows, Mapping | str | bytes) or not isinstance(rows, Iterable):
        raise InvalidInputError(
            f"merge_records takes a list of records or a table, not a {type(rows).__name__}"
        )
    for index, row in enumerate(rows):
        if isinstance(row, Trace):
            yield trace_edit(row)
        elif not isinstance(row, dict | Mapping) or _NOT_RECORD_FIELDS.isdisjoint(row):
            yield row
        else:
            raise in_record(
                index, InvalidInputError(f"unknown field {min(_NOT_RECORD_FIELDS.intersection(row))!r}")
            )


def _encoded(index: int, edit: Any) -> bytes:
    try:
        encoded = encode_exactly(edit, "")
        # The server has the exact limit; this only spares it a hopeless upload.
        if len(encoded) > 2 * MAX_RECORD_BYTES:
            raise TooLargeError(
                f"the record has {len(encoded) / MIB:.1f} MiB; the limit is {MAX_RECORD_BYTES // MIB} MiB"
            )
    except InvalidInputError as error:
        raise in_record(index, error) from None
    return encoded


def _with_edits(first_index: int, edits: list[bytes], **fields: Any) -> bytes:
    return encode_exactly({"first_index": first_index, **fields}, "")[:-1] + b',"edits":[%b]}' % b",".join(
        edits
    )


def _parts_of(uploads: list[Future[list[MessageRef]]]) -> list[MessageRef]:
    return [part for upload in uploads for part in upload.result()]


class Committer:
    def __init__(self, client: Client, dataset_id: str) -> None:
        self._client = client
        self._path = f"/datasets/{dataset_id}"

    def edit(self, edits: Iterable[Any], **options: Any) -> Version:
        """Streams the edits: all but the last few megabytes go ahead as parts, each while the next is encoded."""
        uploads: list[Future[list[MessageRef]]] = []
        pending: list[bytes] = []
        sent = size = 0
        with ThreadPoolExecutor(1) as pool:
            try:
                for index, edit in enumerate(edits):
                    if size > _UPLOAD_BYTES:
                        _parts_of(uploads[-1:])
                        body = _with_edits(sent, pending)
                        uploads.append(
                            pool.submit(self._client.post, f"{self._path}/parts", list[MessageRef], body)
                        )
                        pending, sent, size = [], index, 0
                    pending.append(encoded := _encoded(index, edit))
                    size += _TRACE_WEIGHT if encoded.startswith(b'{"op":"trace"') else len(encoded)
            except Exception:
                # The server's objection is to an earlier record, so it comes first.
                _parts_of(uploads[-1:])
                raise
        parts = _parts_of(uploads)
        options = _identified(options)
        return self._send(
            "POST", "commits", options["commit_id"], _with_edits(sent, pending, parts=parts, **options)
        )

    def send(self, method: str, action: str, **fields: Any) -> Version:
        fields = _identified(fields)
        return self._send(method, action, fields["commit_id"], fields)

    def _send(self, method: str, action: str, commit_id: str, body: Any) -> Version:
        try:
            reply = self._client.call(method, f"{self._path}/{action}", CommitReply, body)
        except UnavailableError as error:
            advice = f"repeating the write with commit_id={commit_id!r} applies it at most once"
            raise UnavailableError(f"{error}; {advice}", commit_id=commit_id) from None
        return reply.version or self._resolve(commit_id)

    def _resolve(self, commit_id: str) -> Version:
        """An accepted commit is in the log and will have an outcome, so this waits as long as that takes."""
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


def _identified(options: dict[str, Any]) -> dict[str, Any]:
    return {
        **options,
        "commit_id": options.get("commit_id") or uuid.uuid4().hex,
        "message": options.get("message") or "",
    }
