"""The panels that users have saved on dashboards."""

from evalog.schemas.api import monitoring as api
from evalog.schemas.errors import AlreadyExistsError, NotFoundError
from evalog.schemas.events.monitoring import PanelDeleted, PanelEvent, PanelSaved
from evalog.schemas.settings.monitoring import PanelSettingsV1
from evalog.streams.catalog.state import CatalogState, Effect, Section


class PanelCatalog(Section):
    events = (PanelSaved, PanelDeleted)

    def __init__(self, catalog: CatalogState) -> None:
        super().__init__(catalog)
        self._panels: dict[str, api.SavedPanel] = {}
        self._deleted: set[str] = set()

    def with_id(self, panel_id: str) -> api.SavedPanel | None:
        return self._panels.get(panel_id)

    def of(self, experiment: str) -> list[api.SavedPanel]:
        return [panel for panel in list(self._panels.values()) if panel.experiment == experiment]

    def decide(self, event: PanelEvent) -> Effect:
        panel_id = event.panel_id
        if isinstance(event, PanelSaved) and panel_id not in self._deleted:
            settings = api.PanelSettings.from_stored(PanelSettingsV1.from_json(event.settings))
            for other in self.of(event.experiment):
                if other.settings.title == settings.title and other.panel_id != panel_id:
                    raise AlreadyExistsError(f"the dashboard already has a panel {settings.title!r}")
            return lambda: self._panels.update(
                {panel_id: api.SavedPanel(panel_id, event.experiment, settings)}
            )
        if isinstance(event, PanelDeleted) and (panel_id in self._panels or panel_id in self._deleted):
            return lambda: self._delete(panel_id)
        raise NotFoundError(f"there is no panel with the id {panel_id!r}")

    def _delete(self, panel_id: str) -> None:
        self._deleted.add(panel_id)
        self._panels.pop(panel_id, None)
