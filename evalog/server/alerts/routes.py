"""Routes for alerts."""

from evalog.schemas.api import monitoring as api
from evalog.server.access.caller import Caller
from evalog.server.access.guard import Access
from evalog.server.alerts.service import Alerts
from evalog.server.http.routes import API, Routes

routes = Routes(API, tags=["dashboards and alerts"])


@routes.get("/alerts", access=Access.DATA)
def list_alerts(alerts: Alerts) -> list[api.AlertInfo]:
    return alerts.all()


@routes.post("/alerts", access=Access.DATA)
def save_alert(alerts: Alerts, caller: Caller, data: api.SaveAlert) -> api.AlertInfo:
    return alerts.save(caller, data)


@routes.get("/alerts/find", access=Access.DATA, description="`name` is a name, EXPERIMENT/NAME or an id.")
def find_alert(alerts: Alerts, name: str) -> api.AlertInfo:
    return alerts.find(name).info


@routes.delete("/alerts/{alert_id:str}", access=Access.DATA)
def delete_alert(alerts: Alerts, caller: Caller, alert_id: str) -> None:
    alerts.delete(caller, alert_id)


@routes.get("/alerts/{alert_id:str}/history", access=Access.DATA, description="Newest first.")
def get_alert_history(alerts: Alerts, alert_id: str) -> list[api.AlertChange]:
    return alerts.find(alert_id).history[::-1]


@routes.get("/alerts/{alert_id:str}/reading", access=Access.DATA)
def read_alert(alerts: Alerts, alert_id: str) -> api.AlertReading:
    return alerts.reading(alert_id)
