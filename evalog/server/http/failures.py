"""Errors as replies, in the form that each protocol's clients expect."""

import logging
from typing import Any

from google.rpc import code_pb2, status_pb2
from litestar import MediaType, Request, Response
from litestar.exceptions import HTTPException, ValidationException

from evalog.schemas.errors import (
    EvalogError,
    InvalidInputError,
    NotFoundError,
    TooLargeError,
    UnavailableError,
)
from evalog.schemas.values import dumps
from evalog.server.http.bodies import TOO_LARGE
from evalog.server.operations.metrics import count_refusal, named

PROTOBUF = "application/x-protobuf"
RETRY_SECONDS = 1
_OTLP_PATHS = ("/v1/traces", "/v1/logs", "/v1/metrics")
_RPC_CODES = {
    401: code_pb2.UNAUTHENTICATED,
    403: code_pb2.PERMISSION_DENIED,
    404: code_pb2.NOT_FOUND,
    500: code_pb2.INTERNAL,
    503: code_pb2.UNAVAILABLE,
}

logger = logging.getLogger(__name__)


def _as_evalog_error(request: Request[Any, Any, Any], error: Exception) -> EvalogError:
    if isinstance(error, EvalogError):
        return error
    if isinstance(error, ValidationException) and isinstance(error.extra, list):
        return InvalidInputError(
            "; ".join(f"{each.get('key')}: {each.get('message')}" for each in error.extra)
        )
    if isinstance(error, HTTPException) and error.status_code < 500:
        if error.status_code == 404:
            return NotFoundError(f"evalog does not serve {request.scope['path']}")
        return TooLargeError(TOO_LARGE) if error.status_code == 413 else InvalidInputError(error.detail)
    if isinstance(error, HTTPException) and "client disconnected" in error.detail:
        return InvalidInputError("the request ended before its body did")
    logger.error("a request failed", exc_info=error, extra=named(request.scope))
    return EvalogError("the server met an unexpected error; its log has the details")


def error_response(request: Request[Any, Any, Any], exception: Exception) -> Response[bytes]:
    error = _as_evalog_error(request, exception)
    count_refusal(error)
    status = exception.status_code if isinstance(exception, HTTPException) else error.status
    headers = {"Retry-After": str(RETRY_SECONDS)} if isinstance(error, UnavailableError) else {}
    if status == 401:
        headers["WWW-Authenticate"] = "Bearer"
    # A message about invalid Unicode may quote it, and could then not be encoded.
    message = str(error).encode(errors="replace").decode()
    media_type: str = MediaType.JSON
    if not request.scope["path"].endswith(_OTLP_PATHS) or request.scope["path"].startswith("/api/v1/"):
        body = dumps({"code": error.code, "message": message, "details": error.details}).encode()
    elif request.content_type[0].lower() == PROTOBUF:
        rpc = status_pb2.Status(code=_RPC_CODES.get(status, code_pb2.INVALID_ARGUMENT), message=message)
        body, media_type = rpc.SerializeToString(), PROTOBUF
    else:
        body = dumps({"code": _RPC_CODES.get(status, code_pb2.INVALID_ARGUMENT), "message": message}).encode()
    return Response(body, status_code=status, media_type=media_type, headers=headers)
