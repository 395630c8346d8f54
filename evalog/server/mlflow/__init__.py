"""MLflow's REST protocol, as a translation onto the services."""

from typing import Any

from litestar import HttpMethod, Request, Response, Router, route
from litestar.types import ControllerRouterHandler

from evalog.schemas.values import JsonObject
from evalog.server.access.guard import Access
from evalog.server.http.routes import get
from evalog.server.mlflow import datasets, experiments, records, runs, traces
from evalog.server.mlflow.protocol import mlflow_error

# The release whose protocol this speaks. The client sends spans only to 3.4 or later.
PROTOCOL_VERSION = "3.18.0"
# Litestar's matching never backtracks, so each branch needs a fallback of its own.
_BRANCHES = ("2.0", "2.0/mlflow", "2.0/mlflow/experiments", "2.0/mlflow/runs", "3.0", "3.0/mlflow")


@get("/version", access=Access.INGEST)
def version() -> str:
    return PROTOCOL_VERSION


@route(
    [f"/api/{branch}/{{rest:path}}" for branch in _BRANCHES],
    access=Access.INGEST,
    http_method=list(HttpMethod),
)
async def not_served(request: Request[Any, Any, Any]) -> Response[JsonObject]:
    message = (
        f"this is evalog, which does not serve {request.scope['path']}: it has MLflow's evaluation datasets, "
        "traces and genai.evaluate, but no models, artifacts or prompts"
    )
    return Response({"error_code": "ENDPOINT_NOT_FOUND", "message": message}, status_code=404)


ROUTES: list[ControllerRouterHandler] = [
    Router(
        "/",
        route_handlers=[
            version,
            not_served,
            *(each.router for each in (experiments, datasets, records, traces, runs)),
        ],
        exception_handlers={Exception: mlflow_error},
        include_in_schema=False,
    )
]
