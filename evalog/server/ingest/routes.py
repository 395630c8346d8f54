"""Routes that exporters post to: OTLP/HTTP, and the Langfuse SDK's paths."""

import asyncio
from typing import Any

from google.protobuf.json_format import MessageToJson
from litestar import MediaType, Request, Response, Router, post
from litestar.exceptions import HTTPException
from msgspec.structs import replace

from evalog.formats.traces.langfuse_scores import decode_scores
from evalog.schemas.errors import InvalidInputError
from evalog.schemas.events.base import Actor
from evalog.schemas.names import now_ms, to_datetime
from evalog.server.access.guard import Access
from evalog.server.http.bodies import decompressed
from evalog.server.http.failures import PROTOBUF
from evalog.server.http.threads import BoundedThreadPool
from evalog.server.ingest.otlp import Export, export_logs, export_spans
from evalog.server.wiring import Services

# Their own threads: exporters then neither starve the processors of the GIL, nor wait behind reads that hang.
_LANE = BoundedThreadPool(8, "ingest")


def _export(
    export: Export, services: Services, request: Request[Any, Any, Any], body: bytes
) -> Response[bytes]:
    media_type = request.content_type[0].lower()
    if media_type not in (PROTOBUF, MediaType.JSON):
        raise HTTPException(f"Content-Type must be {PROTOBUF} or {MediaType.JSON.value}", status_code=415)
    body = decompressed(body, request.headers.get("content-encoding"))
    reply = export(services, body, request.headers, media_type != PROTOBUF)
    content = (
        reply.SerializeToString() if media_type == PROTOBUF else MessageToJson(reply, indent=None).encode()
    )
    return Response(content, media_type=media_type)


async def receive_spans(services: Services, request: Request[Any, Any, Any], body: bytes) -> Response[bytes]:
    return await asyncio.wrap_future(_LANE.submit(_export, export_spans, services, request, body))


async def receive_logs(services: Services, request: Request[Any, Any, Any], body: bytes) -> Response[bytes]:
    return await asyncio.wrap_future(_LANE.submit(_export, export_logs, services, request, body))


def _export_scores(services: Services, request: Request[Any, Any, Any], body: bytes) -> dict[str, Any]:
    """The reply has the fields that the clients of either path read."""
    decoded = decode_scores(
        decompressed(body, request.headers.get("content-encoding")), to_datetime(now_ms())
    )
    if decoded.rejected and not decoded.items:
        raise InvalidInputError(decoded.problem)
    author = services.rights.actor or Actor("langfuse")
    services.ingest.assessments(
        [replace(score, author=author.name, author_verified=author.verified) for score in decoded.items]
    )
    return {
        "id": decoded.items[0].assessment_id if decoded.items else "",
        "successes": [{"id": score.assessment_id, "status": 201} for score in decoded.items],
        "errors": [{"id": "", "status": 400, "message": decoded.problem}] if decoded.rejected else [],
    }


async def receive_langfuse_scores(
    services: Services, request: Request[Any, Any, Any], body: bytes
) -> dict[str, Any]:
    return await asyncio.wrap_future(_LANE.submit(_export_scores, services, request, body))


_PATHS: dict[str, Any] = {
    "/v1/traces": receive_spans,
    "/v1/logs": receive_logs,
    "/api/public/otel/v1/traces": receive_spans,
    "/api/public/scores": receive_langfuse_scores,
    "/api/public/ingestion": receive_langfuse_scores,
}
router = Router(
    "/",
    include_in_schema=False,
    route_handlers=[post(path, status_code=200, access=Access.INGEST)(each) for path, each in _PATHS.items()],
)
