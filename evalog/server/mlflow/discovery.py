"""What the client learns about this server: the protocol's version, and which paths are not served."""

from litestar import HttpMethod, Response

from evalog.schemas.values import JsonObject
from evalog.server.access.guard import Access
from evalog.server.http.routes import AnyRequest
from evalog.server.mlflow.protocol import mlflow_routes

# The release whose protocol this speaks. The client sends spans only to 3.4 or later.
PROTOCOL_VERSION = "3.18.0"
# Litestar's matching never backtracks, so each branch needs a fallback of its own.
_BRANCHES = ("2.0", "2.0/mlflow", "2.0/mlflow/experiments", "2.0/mlflow/runs", "3.0", "3.0/mlflow")


routes = mlflow_routes("")


@routes.get("/version", access=Access.INGEST)
def version() -> str:
    return PROTOCOL_VERSION


@routes.route(
    [method.value for method in HttpMethod],
    [f"/api/{branch}/{{rest:path}}" for branch in _BRANCHES],
    access=Access.INGEST,
)
async def not_served(request: AnyRequest) -> Response[JsonObject]:
    message = (
        f"this is evalog, which does not serve {request.scope['path']}: it has MLflow's evaluation datasets, "
        "traces and genai.evaluate, but no models, artifacts or prompts"
    )
    return Response({"error_code": "ENDPOINT_NOT_FOUND", "message": message}, status_code=404)
