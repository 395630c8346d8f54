"""The ASGI application."""

import asyncio
from importlib.metadata import version
from typing import Any

from litestar import Litestar, Request, Router
from litestar.datastructures import State
from litestar.di import Provide
from litestar.openapi import OpenAPIConfig
from litestar.openapi.plugins import JsonRenderPlugin

from evalog.schemas.limits import MAX_REQUEST_BYTES
from evalog.server import authoring, mlflow, web
from evalog.server.access import routes as access
from evalog.server.access.guard import Access, caller_of, enforce, with_every_rule_declared
from evalog.server.bodies import TypedRequest
from evalog.server.failures import error_response
from evalog.server.lanes import Lane
from evalog.server.monitoring import routes as monitoring
from evalog.server.operating import routes as operating
from evalog.server.routes import (
    connections,
    datasets,
    erasures,
    history,
    log,
    receivers,
    rules,
    runs,
    scoring,
    settings,
    traces,
)
from evalog.server.services.everything import Services

API_ROUTERS = (
    access.router,
    datasets.router,
    history.router,
    traces.router,
    rules.router,
    runs.router,
    scoring.router,
    connections.router,
    settings.router,
    erasures.router,
    log.router,
    monitoring.router,
    *authoring.ROUTERS,
)
# Writers wait on their threads until their commit is visible, so there must be many.
_THREADS = 128


async def _use_many_threads() -> None:
    asyncio.get_running_loop().set_default_executor(Lane(_THREADS, "request"))


def create_app(services: Services, api: bool = True) -> Litestar:
    """Without the `api`, as in a worker, it shows only how the process is."""

    def services_of(request: Request[Any, Any, Any]) -> Services:
        return services.limited_to(caller_of(request).rights)

    routes = [Router("/api/v1", route_handlers=API_ROUTERS), receivers.router, *mlflow.ROUTES, *web.ROUTES]
    app = Litestar(
        [operating.router, *(routes if api else ())],
        dependencies={
            "services": Provide(services_of, sync_to_thread=False),
            "caller": Provide(caller_of, sync_to_thread=False),
        },
        guards=[enforce],
        state=State({"logins": services.logins}),
        request_class=TypedRequest,
        request_max_body_size=MAX_REQUEST_BYTES,
        exception_handlers={Exception: error_response, 404: error_response, 405: error_response},
        response_headers={"X-Content-Type-Options": "nosniff"},
        on_startup=[_use_many_threads],
        logging_config=None,
        openapi_config=OpenAPIConfig(
            "evalog",
            version("evalog"),
            openapi_router=Router(
                "/api/v1/openapi", route_handlers=[], include_in_schema=False, opt={"access": Access.DATA}
            ),
            render_plugins=[JsonRenderPlugin()],
            operation_id_creator=lambda handler, *_: handler.handler_name,
        ),
    )
    return with_every_rule_declared(app)
