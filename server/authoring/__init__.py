"""Flows that are kept, edited and run on the server. The routers are mounted under /api/v1."""

from litestar import Router

ROUTERS: list[Router] = []
