"""The ASGI application."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version

from litestar import Litestar, Router
from litestar.datastructures import State
from litestar.di import Provide
from litestar.openapi import OpenAPIConfig
from litestar.openapi.plugins import JsonRenderPlugin

from evalog.schemas.errors import UnavailableError
from evalog.schemas.limits import MAX_REQUEST_BYTES
from evalog.server import authoring, mlflow, web
from evalog.server.bodies import TypedRequest
from evalog.server.failures import error_response
from evalog.server.monitoring import routes as monitoring
from evalog.server.routes import (
    connections,
    datasets,
    history,
    receivers,
    rules,
    runs,
    scoring,
    settings,
    traces,
)
from evalog.server.routes.common import caller_of, get, refuse_wrong_token
from evalog.server.services.everything import Services

API_ROUTERS = (
    datasets.router,
    history.router,
    traces.router,
    rules.router,
    runs.router,
    scoring.router,
    connections.router,
    settings.router,
    monitoring.router,
    *authoring.ROUTERS,
)
# Writers wait on their threads until their commit is visible, so there must be many.
_THREADS = 128


@get("/healthz", include_in_schema=False)
def health(services: Services) -> str:
    if cause := services.installation.why_unready():
        raise UnavailableError(cause)
    return "ok"


async def _use_many_threads() -> None:
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_THREADS, "request"))


def create_app(services: Services) -> Litestar:
    return Litestar(
        [
            Router("/api/v1", route_handlers=API_ROUTERS, guards=[refuse_wrong_token]),
            receivers.router,
            health,
            *mlflow.ROUTES,
            *web.ROUTES,
        ],
        dependencies={
            "services": Provide(lambda: services, sync_to_thread=False),
            "caller": Provide(caller_of, sync_to_thread=False),
        },
        state=State({"owner_token": services.owner_token}),
        request_class=TypedRequest,
        request_max_body_size=MAX_REQUEST_BYTES,
        exception_handlers={Exception: error_response, 404: error_response, 405: error_response},
        response_headers={"X-Content-Type-Options": "nosniff"},
        on_startup=[_use_many_threads],
        logging_config=None,
        openapi_config=OpenAPIConfig(
            "evalog",
            version("evalog"),
            path="/api/v1/openapi",
            render_plugins=[JsonRenderPlugin()],
            operation_id_creator=lambda handler, *_: handler.handler_name,
        ),
    )
