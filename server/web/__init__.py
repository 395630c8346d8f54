"""The web app, and the routes that only it needs."""

from litestar import Router
from litestar.types import ControllerRouterHandler

from evalog.server.web import exports, lookups, pages, trace_view, uploads

ROUTES: list[ControllerRouterHandler] = [
    Router(
        "/api/v1",
        tags=["web app"],
        route_handlers=[
            exports.export_dataset,
            lookups.list_namespaces,
            lookups.list_trace_fields,
            trace_view.view_trace,
            uploads.router,
        ],
    ),
    pages.serve_app,
]
