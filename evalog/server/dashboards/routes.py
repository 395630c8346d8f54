"""Routes for dashboards. `since` and `until` are ISO 8601 times, or durations ago such as 7d."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import aclosing

from litestar.di import Provide
from litestar.openapi import ResponseSpec
from litestar.response import ServerSentEvent

from evalog.schemas.api import monitoring as api
from evalog.schemas.errors import PermissionDeniedError
from evalog.server.access.caller import Caller
from evalog.server.access.guard import Access
from evalog.server.access.logins import Logins
from evalog.server.dashboards.live import LiveDashboards
from evalog.server.dashboards.service import Dashboards, View, ViewChoice
from evalog.server.http.routes import API, Routes

routes = Routes(
    API, tags=["dashboards and alerts"], dependencies={"choice": Provide(ViewChoice, sync_to_thread=False)}
)


@routes.get("/dashboard", access=Access.DATA)
def get_dashboard(dashboards: Dashboards, caller: Caller, choice: ViewChoice) -> api.Dashboard:
    return dashboards.compute(dashboards.view_for(caller.rights, choice))


async def _while_allowed(
    live: LiveDashboards, dashboards: Dashboards, logins: Logins, caller: Caller, view: View
) -> AsyncIterator[str]:
    """Rights are looked up again before each event, so the stream follows the grants and ends with the token."""
    while True:
        async with aclosing(live.events(view)) as events:
            async for event in events:
                try:
                    rights = logins.rights_now(caller.token_hash)
                    visibility = dashboards.visibility_for(rights, view.experiment)
                except PermissionDeniedError:
                    return
                if visibility != view.visibility:
                    view = view._replace(visibility=visibility)
                    break
                yield event
            else:
                return


@routes.get(
    "/dashboard/live",
    access=Access.DATA,
    description="Server-sent events: one whenever the dashboard changes, and at least one a second.",
    responses={200: ResponseSpec(api.DashboardUpdate, False, "Each event's data", "text/event-stream")},
)
async def watch_dashboard(
    live: LiveDashboards, dashboards: Dashboards, logins: Logins, caller: Caller, choice: ViewChoice
) -> ServerSentEvent:
    view = dashboards.view_for(caller.rights, choice)
    await asyncio.to_thread(dashboards.check, view)
    return ServerSentEvent(_while_allowed(live, dashboards, logins, caller, view))


@routes.get(
    "/dashboard/metrics", access=Access.DATA, description="The metrics that a panel or an alert can name."
)
def list_dashboard_metrics(dashboards: Dashboards, caller: Caller) -> list[str]:
    return dashboards.metric_names(caller.rights)


@routes.get("/dashboard/panels", access=Access.DATA)
def list_panels(dashboards: Dashboards, caller: Caller, experiment: str) -> list[api.SavedPanel]:
    return dashboards.saved_panels(caller, experiment)


@routes.post("/dashboard/panels", access=Access.DATA)
def save_panel(dashboards: Dashboards, caller: Caller, data: api.SavePanel) -> api.SavedPanel:
    return dashboards.save_panel(caller, data)


@routes.delete("/dashboard/panels/{panel_id:str}", access=Access.DATA)
def delete_panel(dashboards: Dashboards, caller: Caller, panel_id: str) -> None:
    dashboards.delete_panel(caller, panel_id)
