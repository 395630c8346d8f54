"""What all of MLflow's routes share: errors, callers, paging, and waiting for the processors."""

from dataclasses import replace
from typing import Annotated, Any

import msgspec
from litestar import MediaType, Request, Response

from evalog.schemas.errors import InvalidInputError, UnavailableError
from evalog.schemas.events.base import Actor
from evalog.schemas.limits import MAX_NAME_LENGTH
from evalog.schemas.values import JsonObject, dumps, loads
from evalog.server.access.caller import Caller
from evalog.server.http.failures import error_response
from evalog.server.http.paging import Natural, page_token, read_token
from evalog.server.http.routes import Routes
from evalog.streams.processors.running import Processors

_LAG_SECONDS = 5
_ERROR_CODES = {
    "invalid_input": "INVALID_PARAMETER_VALUE",
    "too_large": "INVALID_PARAMETER_VALUE",
    "permission_denied": "PERMISSION_DENIED",
    "not_found": "RESOURCE_DOES_NOT_EXIST",
    "already_exists": "RESOURCE_ALREADY_EXISTS",
    "conflict": "RESOURCE_CONFLICT",
    "unavailable": "TEMPORARILY_UNAVAILABLE",
}


class Pair(msgspec.Struct):
    key: str
    value: str = ""


class Search(msgspec.Struct, kw_only=True):
    max_results: Annotated[int, msgspec.Meta(ge=1, le=50_000)] = 1000
    order_by: list[str] = []
    page_token: str = ""

    @property
    def offset(self) -> int:
        return read_token(self.page_token, tuple[Natural])[0] if self.page_token else 0

    def order(self) -> list[tuple[str, bool]]:
        """Each field to order by, and whether its order is descending."""
        order = []
        for clause in self.order_by:
            field, _, direction = clause.strip().partition(" ")
            if (direction := direction.strip().upper()) not in ("", "ASC", "DESC"):
                raise InvalidInputError(f"order_by takes a field and ASC or DESC, not {clause!r}")
            order.append((field, direction == "DESC"))
        return order

    def next_page(self, remaining: int) -> JsonObject:
        """`remaining` is the number of matches on this page and all later ones."""
        more = remaining > self.max_results
        return {"next_page_token": page_token(self.offset + self.max_results)} if more else {}


def mlflow_error(request: Request[Any, Any, Any], exception: Exception) -> Response[bytes]:
    ours = error_response(request, exception)
    error = loads(ours.content)
    body = {"error_code": _ERROR_CODES.get(error["code"], "INTERNAL_ERROR"), "message": error["message"]}
    status = 400 if error["code"] == "already_exists" else ours.status_code
    return Response(dumps(body).encode(), status_code=status, media_type=MediaType.JSON, headers=ours.headers)


def claiming(caller: Caller, user: Any = None) -> Caller:
    """The caller, under the user name that the client put in the request's body. With a token, that name is ignored."""
    claimed = isinstance(user, str) and user.strip() and not caller.actor.verified
    return replace(caller, origin="mlflow", actor=Actor(user[:MAX_NAME_LENGTH]) if claimed else caller.actor)


def mlflow_routes(prefix: str) -> Routes:
    return Routes(prefix, exception_handlers={Exception: mlflow_error}, include_in_schema=False)


def catch_up(processors: Processors, topic: str, keys: list[str] | None = None) -> None:
    """Waits until all that the log holds for these keys, or for any key, is readable.

    If that takes too long it raises UnavailableError, which the client retries.
    """
    log = processors.topic(topic).log
    checkpoints, ends = processors.readable(topic).checkpoints, log.ends(topic)
    for at in range(len(ends)) if keys is None else {log.partition_of(topic, key) for key in keys}:
        if checkpoints.position(topic, at) >= ends[at] or log.starts(topic)[at] == ends[at]:
            continue
        if not checkpoints.wait_for(topic, at, ends[at] - 1, _LAG_SECONDS):
            raise UnavailableError(f"the server is behind with {topic}; this request changed nothing")
