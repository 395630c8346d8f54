"""The ASGI application, made of the routes of every feature."""

import asyncio
from functools import cache, partial

from litestar import Litestar, Router
from litestar.datastructures import State
from litestar.di import Provide
from litestar.openapi import OpenAPIConfig
from litestar.openapi.plugins import JsonRenderPlugin

from evalog import __version__
from evalog.schemas.limits import MAX_REQUEST_BYTES
from evalog.server.access.guard import Access, caller_of, enforce, with_every_rule_declared
from evalog.server.access.logins import Logins
from evalog.server.feature import all_features
from evalog.server.http.bodies import TypedRequest
from evalog.server.http.failures import error_response
from evalog.server.http.routes import API, service_provider
from evalog.server.http.threads import BoundedThreadPool
from evalog.server.wiring import Wiring

# A write holds its thread until its commit is visible, so there must be many threads.
_THREADS = 128


async def _use_many_threads() -> None:
    asyncio.get_running_loop().set_default_executor(BoundedThreadPool(_THREADS, "request"))


def create_app(wiring: Wiring, is_worker: bool = False) -> Litestar:
    """A worker's app has only the routes that show how the process is doing."""
    provider_of = cache(partial(service_provider, wiring))
    handlers = [
        handler
        for feature in all_features()
        for routes in feature.routes
        if routes.on_workers or not is_worker
        for handler in routes.handlers(provider_of)
    ]
    app = Litestar(
        # Litestar sets a handler up again whenever another joins its path, so they are registered all at once.
        [Router("/", route_handlers=handlers)],
        dependencies={"caller": Provide(caller_of, sync_to_thread=False)},
        guards=[enforce],
        state=State({"logins": wiring.get(Logins)}),
        request_class=TypedRequest,
        request_max_body_size=MAX_REQUEST_BYTES,
        exception_handlers={Exception: error_response, 404: error_response, 405: error_response},
        response_headers={"X-Content-Type-Options": "nosniff"},
        on_startup=[_use_many_threads],
        logging_config=None,
        openapi_config=OpenAPIConfig(
            "evalog",
            __version__,
            openapi_router=Router(
                f"{API}/openapi", route_handlers=[], include_in_schema=False, opt={"access": Access.DATA}
            ),
            render_plugins=[JsonRenderPlugin()],
            operation_id_creator=lambda handler, *_: handler.handler_name,
        ),
    )
    return with_every_rule_declared(app)
