"""Routes that exporters post to: OTLP/HTTP, and the Langfuse SDK's paths."""

import asyncio
from typing import Any

from google.protobuf.json_format import MessageToJson
from litestar import MediaType, Response
from litestar.exceptions import HTTPException
from msgspec.structs import replace

from evalog.formats.traces.scores.langfuse import decode_scores
from evalog.schemas.errors import InvalidInputError
from evalog.schemas.events.base import Actor
from evalog.schemas.names import now_ms, to_datetime
from evalog.server.access.caller import Caller
from evalog.server.access.guard import Access
from evalog.server.http.bodies import decompressed
from evalog.server.http.failures import PROTOBUF
from evalog.server.http.routes import AnyRequest, Routes
from evalog.server.http.threads import BoundedThreadPool
from evalog.server.ingest.otlp import Export, OtlpReceiver
from evalog.server.ingest.service import Ingest

routes = Routes("", include_in_schema=False)

# Exports get a few threads of their own. So they leave the processors a share of the GIL, and they never wait
# behind reads that hang.
_THREADS = BoundedThreadPool(8, "ingest")


def _export(export: Export, receiver: OtlpReceiver, request: AnyRequest, body: bytes) -> Response[bytes]:
    media_type = request.content_type[0].lower()
    if media_type not in (PROTOBUF, MediaType.JSON):
        raise HTTPException(f"Content-Type must be {PROTOBUF} or {MediaType.JSON.value}", status_code=415)
    body = decompressed(body, request.headers.get("content-encoding"))
    reply = export(receiver, body, request.headers, media_type != PROTOBUF)
    content = (
        reply.SerializeToString() if media_type == PROTOBUF else MessageToJson(reply, indent=None).encode()
    )
    return Response(content, media_type=media_type)


@routes.post(["/v1/traces", "/api/public/otel/v1/traces"], access=Access.INGEST)
async def receive_spans(receiver: OtlpReceiver, request: AnyRequest, body: bytes) -> Response[bytes]:
    return await asyncio.wrap_future(
        _THREADS.submit(_export, OtlpReceiver.export_spans, receiver, request, body)
    )


@routes.post("/v1/logs", access=Access.INGEST)
async def receive_logs(receiver: OtlpReceiver, request: AnyRequest, body: bytes) -> Response[bytes]:
    return await asyncio.wrap_future(
        _THREADS.submit(_export, OtlpReceiver.export_logs, receiver, request, body)
    )


@routes.post(["/v1/metrics", "/api/public/otel/v1/metrics"], access=Access.INGEST)
async def receive_metrics(receiver: OtlpReceiver, request: AnyRequest, body: bytes) -> Response[bytes]:
    return await asyncio.wrap_future(
        _THREADS.submit(_export, OtlpReceiver.export_metrics, receiver, request, body)
    )


def _export_scores(ingest: Ingest, caller: Caller, request: AnyRequest, body: bytes) -> dict[str, Any]:
    """The reply has the fields that the clients of either path read."""
    decoded = decode_scores(
        decompressed(body, request.headers.get("content-encoding")), to_datetime(now_ms())
    )
    if decoded.rejected and not decoded.items:
        raise InvalidInputError(decoded.problem)
    author = caller.rights.actor or Actor("langfuse")
    ingest.assessments(
        [replace(score, author=author.name, author_verified=author.verified) for score in decoded.items]
    )
    return {
        "id": decoded.items[0].assessment_id if decoded.items else "",
        "successes": [{"id": score.assessment_id, "status": 201} for score in decoded.items],
        "errors": [{"id": "", "status": 400, "message": decoded.problem}] if decoded.rejected else [],
    }


@routes.post(["/api/public/scores", "/api/public/ingestion"], access=Access.INGEST)
async def receive_langfuse_scores(
    ingest: Ingest, caller: Caller, request: AnyRequest, body: bytes
) -> dict[str, Any]:
    return await asyncio.wrap_future(_THREADS.submit(_export_scores, ingest, caller, request, body))
