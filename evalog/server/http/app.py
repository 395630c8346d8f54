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
from evalog.server import mlflow, web
from evalog.server.access import routes as access
from evalog.server.access.guard import Access, caller_of, enforce, with_every_rule_declared
from evalog.server.capture import routes as rules
from evalog.server.connections import routes as connections
from evalog.server.dashboards import routes as monitoring
from evalog.server.datasets import history_routes as history
from evalog.server.datasets import routes as datasets
from evalog.server.erasure import routes as erasures
from evalog.server.experiments import routes as settings
from evalog.server.http.bodies import TypedRequest
from evalog.server.http.failures import error_response
from evalog.server.http.threads import BoundedThreadPool
from evalog.server.ingest import routes as receivers
from evalog.server.jobs import routes as jobs
from evalog.server.operations import log_routes as log
from evalog.server.operations import routes as operating
from evalog.server.runs import export
from evalog.server.runs import routes as runs
from evalog.server.saved_flows import routes as saved_flows
from evalog.server.scoring import routes as scoring
from evalog.server.traces import routes as traces
from evalog.server.wiring import Services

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
    saved_flows.router,
    jobs.router,
    export.router,
)
# Writers wait on their threads until their commit is visible, so there must be many.
_THREADS = 128


async def _use_many_threads() -> None:
    asyncio.get_running_loop().set_default_executor(BoundedThreadPool(_THREADS, "request"))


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
