"""The flows that a caller can see: the gallery, their own, and those that were shared."""

import uuid
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from evalog.flows.loading.flow import gallery_names, load_flow, template_flow
from evalog.flows.loading.outline import outline_of
from evalog.flows.loading.snapshot import FlowSnapshot
from evalog.schemas.api import flows as api
from evalog.schemas.errors import InvalidInputError, NotFoundError, PermissionDeniedError
from evalog.schemas.events.flows import FlowDeleted, FlowSaved, FlowShared
from evalog.schemas.names import check_name, check_text, now_ms, to_datetime
from evalog.server.access.caller import Caller
from evalog.server.runs.pinned_flows import PinnedFlows
from evalog.server.saved_flows import folders
from evalog.server.saved_flows.catalog import FlowCatalog, FlowEntry
from evalog.server.saved_flows.folders import Files
from evalog.server.wiring import Service
from evalog.streams.catalog.folding import Catalog

# The catalog is held in memory, so it has only as much of a description as a list shows.
_LISTED_CHARACTERS = 300


class OpenFlow(NamedTuple):
    info: api.FlowInfo
    version: int
    files: Files
    saves: tuple[FlowSaved, ...] = ()


@cache
def _gallery() -> dict[str, OpenFlow]:
    flows = {}
    for flow in map(load_flow, gallery_names()):
        flow_id = flow.name.replace("/", "-")
        info = api.FlowInfo(
            flow_id=flow_id,
            name=flow.name,
            description=flow.definition.description or "",
            version=1,
            owner=None,
            shared=True,
            update_time=None,
        )
        flows[flow_id] = OpenFlow(info, 1, flow.snapshot().files)
    return flows


def _info(entry: FlowEntry) -> api.FlowInfo:
    last = entry.saves[-1]
    return api.FlowInfo(
        flow_id=last.flow_id,
        name=last.name,
        description=last.description,
        version=last.version,
        owner=entry.owner.name,
        shared=entry.shared,
        update_time=to_datetime(last.time),
    )


@dataclass
class FlowLibrary(Service):
    _catalog: Catalog
    _pinned_flows: PinnedFlows
    _caller: Caller

    def all(self) -> list[api.FlowInfo]:
        kept = self._catalog.current()[FlowCatalog].visible_to(self._caller.actor)
        kept.sort(key=lambda entry: -entry.saves[-1].time)
        return [*map(_info, kept), *(each.info for each in _gallery().values())]

    def open(self, flow_id: str, version: int | None = None) -> OpenFlow:
        if flow_id in _gallery():
            return _gallery()[flow_id]
        entry = self._catalog.current()[FlowCatalog].find(flow_id, self._caller.actor)
        info = _info(entry)
        version = info.version if version is None else version
        if not 1 <= version <= info.version:
            raise NotFoundError(f"the flow {info.name!r} has versions 1 to {info.version}, not {version}")
        files = self._pinned_flows.files(entry.saves[version - 1].digest).files
        return OpenFlow(info, version, files, entry.saves)

    def details(self, flow_id: str, version: int | None) -> api.FlowDetails:
        flow = self.open(flow_id, version)
        versions = [
            api.FlowVersion(
                version=each.version,
                digest=each.digest,
                message=each.message,
                time=to_datetime(each.time),
                saved_by=each.actor.name,
            )
            for each in reversed(flow.saves)
        ]
        content = folders.content_of(flow.files)
        return api.FlowDetails(
            flow=flow.info,
            version=flow.version,
            versions=versions,
            content=content,
            outline=outline_of(flow.files),
        )

    def create(self, new: api.NewFlow) -> api.FlowInfo:
        check_name(new.name, "the flow's name")
        if sum(each is not None for each in (new.source, new.content, new.archive)) > 1:
            raise InvalidInputError("give only one of source, content and archive")
        if new.source is not None:
            source = self.open(new.source)
            files, message = source.files, f"Cloned from {source.info.name}"
        elif new.content is not None:
            files, message = folders.from_folder(new.content.files), "Uploaded"
        elif new.archive is not None:
            files, message = folders.from_archive(new.archive), "Uploaded"
        else:
            files, message = template_flow().snapshot().files, "Created from the template"
        return self._store(f"f-{uuid.uuid4().hex}", 1, new.name, files, message)

    def save(self, flow_id: str, save: api.FlowSave) -> api.FlowInfo:
        """A flow that cannot run is saved too, since it may be work in progress."""
        name = self._own(flow_id).name
        message = check_text(save.message, "the message")
        return self._store(flow_id, save.base_version + 1, name, save.content.files, message)

    def share(self, flow_id: str, shared: bool) -> api.FlowInfo:
        self._own(flow_id)
        return self._submit(FlowShared(shared, flow_id=flow_id, time=now_ms(), actor=self._caller.actor))

    def delete(self, flow_id: str) -> None:
        self._own(flow_id)
        self._catalog.submit(FlowDeleted(flow_id=flow_id, time=now_ms(), actor=self._caller.actor))

    def _own(self, flow_id: str) -> api.FlowInfo:
        entry = (
            None
            if flow_id in _gallery()
            else self._catalog.current()[FlowCatalog].find(flow_id, self._caller.actor)
        )
        if entry is None or entry.owner != self._caller.actor:
            raise PermissionDeniedError("this flow is not yours to change; clone it")
        return _info(entry)

    def _store(self, flow_id: str, version: int, name: str, files: Files, message: str) -> api.FlowInfo:
        files = folders.checked(files)
        # The files are stored first, so that no version names a digest that was lost.
        digest = self._pinned_flows.pin(FlowSnapshot(files))
        return self._submit(
            FlowSaved(
                version=version,
                name=name,
                description=outline_of(files).description[:_LISTED_CHARACTERS],
                digest=digest,
                message=message,
                flow_id=flow_id,
                time=now_ms(),
                actor=self._caller.actor,
            )
        )

    def _submit(self, event: FlowSaved | FlowShared) -> api.FlowInfo:
        return _info(self._catalog.submit(event)[FlowCatalog].find(event.flow_id, self._caller.actor))
