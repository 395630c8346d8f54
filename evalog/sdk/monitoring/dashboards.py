"""An experiment's dashboard, and the panels that users save on it."""

import uuid
from typing import Any

from msgspec.structs import asdict

from evalog.schemas.api.monitoring import Chart, Dashboard, SavedPanel
from evalog.schemas.errors import NotFoundError
from evalog.sdk.client import Moment, current_client, moment_text


def get_dashboard(
    experiment: str,
    since: Moment | None = "1h",
    until: Moment | None = None,
    *,
    filter: str | None = None,
    group_by: str | None = None,
) -> Dashboard:
    """Returns every panel with its series, as the web app shows them. `since=None` means all time."""
    view = {"since": moment_text(since), "until": moment_text(until), "filter": filter, "group_by": group_by}
    return current_client().get("/dashboard", Dashboard, experiment=experiment, **view)


def _save(experiment: str, *, panel_id: str, settings: dict[str, Any]) -> SavedPanel:
    panel = {"experiment": experiment, "panel_id": panel_id, "settings": settings}
    return current_client().post("/dashboard/panels", SavedPanel, panel)


def add_panel(
    experiment: str,
    title: str,
    metric: str,
    aggregate: str | None = None,
    *,
    filter: str | None = None,
    group_by: str | None = None,
    chart: Chart = "line",
) -> SavedPanel:
    """Saves a panel on the experiment's dashboard, for everyone who opens it."""
    shown = {"metric": metric, "aggregate": aggregate, "filter": filter, "group_by": group_by}
    return _save(
        experiment, panel_id=f"p-{uuid.uuid4().hex}", settings={"title": title, "chart": chart, **shown}
    )


def list_panels(experiment: str) -> list[SavedPanel]:
    """Returns the panels that users have saved on the experiment's dashboard."""
    return current_client().get("/dashboard/panels", list[SavedPanel], experiment=experiment)


def _find(experiment: str, panel: str) -> SavedPanel:
    for saved in list_panels(experiment):
        if panel in (saved.panel_id, saved.settings.title):
            return saved
    raise NotFoundError(f"the dashboard of {experiment!r} has no saved panel {panel!r}")


def update_panel(experiment: str, panel: str, **changes: Any) -> SavedPanel:
    """Changes a saved panel, given its title or id. `changes` are arguments of `add_panel`."""
    saved = _find(experiment, panel)
    return _save(experiment, panel_id=saved.panel_id, settings=asdict(saved.settings) | changes)


def delete_panel(experiment: str, panel: str) -> None:
    """Removes a saved panel, given its title or id."""
    current_client().call("DELETE", f"/dashboard/panels/{_find(experiment, panel).panel_id}", type(None))
