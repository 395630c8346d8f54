"""Flows that are kept, edited and run on the server. The routers are mounted under /api/v1."""

from evalog.server.authoring import keeping, run_export, running

ROUTERS = [keeping.router, running.router, run_export.router]
