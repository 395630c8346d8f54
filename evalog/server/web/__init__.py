"""The web app, and the routes that only it needs."""

from litestar import Router
from litestar.types import ControllerRouterHandler

from evalog.server.dataset_files import exports, uploads
from evalog.server.traces import view as trace_view
from evalog.server.web import lookups, pages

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
