"""MLflow's REST protocol, as a translation onto the services."""

from litestar.types import ControllerRouterHandler

ROUTES: list[ControllerRouterHandler] = []
