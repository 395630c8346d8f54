"""Routes for the retention of traces."""

from evalog.schemas.api.traces import Retention
from evalog.server.access.caller import Caller
from evalog.server.access.guard import Access
from evalog.server.http.routes import API, Routes
from evalog.server.retention.service import RetentionSetting

routes = Routes(f"{API}/retention", tags=["settings"])


@routes.get(access=Access.DATA)
def get_retention(retention: RetentionSetting) -> Retention:
    return retention.get()


@routes.put(access=Access.CONFIGURE)
def set_retention(retention: RetentionSetting, caller: Caller, data: Retention) -> Retention:
    return retention.set(caller, data.days)
