"""Routes for dashboards and alerts. `since` and `until` are ISO 8601 times, or durations ago such as 7d."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import aclosing

import litestar
from litestar import Router
from litestar.di import Provide
from litestar.openapi import ResponseSpec
from litestar.response import ServerSentEvent

from evalog.schemas.api import monitoring as api
from evalog.schemas.errors import PermissionDeniedError
from evalog.server.access.caller import Caller
from evalog.server.access.guard import Access
from evalog.server.dashboards.service import View, tidy
from evalog.server.http.routes import delete, get, post
from evalog.server.wiring import Services


def view_of(
    services: Services,
    experiment: str,
    since: str | None = None,
    until: str | None = None,
    filter: str | None = None,
    group_by: str | None = None,
) -> View:
    visibility = services.dashboards.visibility_for(services.rights, experiment)
    return View(experiment, visibility, *map(tidy, (since, until, filter, group_by)))


@get("/dashboard", access=Access.DATA)
def get_dashboard(services: Services, view: View) -> api.Dashboard:
    return services.dashboards.compute(view)


async def _while_allowed(services: Services, caller: Caller, view: View) -> AsyncIterator[str]:
    """Rights are looked up again before each event, so the stream follows the grants and ends with the token."""
    while True:
        async with aclosing(services.live_dashboards.events(view)) as events:
            async for event in events:
                try:
                    rights = services.logins.rights_now(caller.token_hash)
                    visibility = services.dashboards.visibility_for(rights, view.experiment)
                except PermissionDeniedError:
                    return
                if visibility != view.visibility:
                    view = view._replace(visibility=visibility)
                    break
                yield event
            else:
                return


@litestar.get(
    "/dashboard/live",
    access=Access.DATA,
    description="Server-sent events: one whenever the dashboard changes, and at least one a second.",
    responses={200: ResponseSpec(api.DashboardUpdate, False, "Each event's data", "text/event-stream")},
)
async def watch_dashboard(services: Services, caller: Caller, view: View) -> ServerSentEvent:
    await asyncio.to_thread(services.dashboards.check, view)
    return ServerSentEvent(_while_allowed(services, caller, view))


@get("/dashboard/metrics", access=Access.DATA, description="The metrics that a panel or an alert can name.")
def list_dashboard_metrics(services: Services) -> list[str]:
    return services.dashboards.meter(services.traces.visibility()).names()


@get("/dashboard/panels", access=Access.DATA)
def list_panels(services: Services, caller: Caller, experiment: str) -> list[api.SavedPanel]:
    return services.dashboards.saved_panels(caller, experiment)


@post("/dashboard/panels", access=Access.DATA)
def save_panel(services: Services, caller: Caller, data: api.SavePanel) -> api.SavedPanel:
    return services.dashboards.save_panel(caller, data)


@delete("/dashboard/panels/{panel_id:str}", access=Access.DATA)
def delete_panel(services: Services, caller: Caller, panel_id: str) -> None:
    services.dashboards.delete_panel(caller, panel_id)


@get("/alerts", access=Access.DATA)
def list_alerts(services: Services) -> list[api.AlertInfo]:
    return services.alerts.all()


@post("/alerts", access=Access.DATA)
def save_alert(services: Services, caller: Caller, data: api.SaveAlert) -> api.AlertInfo:
    return services.alerts.save(caller, data)


@get("/alerts/find", access=Access.DATA, description="`name` is a name or an id.")
def find_alert(services: Services, name: str) -> api.AlertInfo:
    return services.alerts.find(name).info


@delete("/alerts/{alert_id:str}", access=Access.DATA)
def delete_alert(services: Services, caller: Caller, alert_id: str) -> None:
    services.alerts.delete(caller, alert_id)


@get("/alerts/{alert_id:str}/history", access=Access.DATA, description="Newest first.")
def get_alert_history(services: Services, alert_id: str) -> list[api.AlertChange]:
    return services.alerts.find(alert_id).history[::-1]


@get("/alerts/{alert_id:str}/reading", access=Access.DATA)
def read_alert(services: Services, alert_id: str) -> api.AlertReading:
    return services.alerts.reading(alert_id)


router = Router(
    "/",
    tags=["dashboards and alerts"],
    dependencies={"view": Provide(view_of, sync_to_thread=False)},
    route_handlers=[
        *(get_dashboard, watch_dashboard, list_dashboard_metrics, list_panels, save_panel, delete_panel),
        *(list_alerts, save_alert, find_alert, delete_alert, get_alert_history, read_alert),
    ],
)
