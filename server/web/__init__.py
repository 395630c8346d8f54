"""The web app, and the routes that only it needs."""

from litestar.types import ControllerRouterHandler

ROUTES: list[ControllerRouterHandler] = []
