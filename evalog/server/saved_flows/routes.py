"""Routes for the flows that the server keeps."""

from litestar import Response, Router

from evalog.flows.loading.outline import outline_of
from evalog.schemas.api import flows as api
from evalog.server.access.caller import Caller
from evalog.server.access.guard import Access
from evalog.server.http.routes import delete, get, patch, post
from evalog.server.saved_flows import folders
from evalog.server.saved_flows.library import Library
from evalog.server.wiring import Services


@get(
    "/",
    access=Access.DATA,
    description="The caller's own and shared flows, last saved first, and then the gallery.",
)
def list_flows(services: Services, caller: Caller) -> list[api.FlowInfo]:
    return Library(services, caller).all()


@post("/", access=Access.RUN_CODE)
def create_flow(services: Services, caller: Caller, data: api.NewFlow) -> api.FlowInfo:
    return Library(services, caller).create(data)


@post("/outline", access=Access.RUN_CODE, description="Checks a folder's graph; runs and stores nothing.")
def outline_flow(data: api.FlowContent) -> api.FlowOutline:
    return outline_of(folders.checked(data.files))


@get("/{flow_id:str}", access=Access.DATA)
def get_flow(services: Services, caller: Caller, flow_id: str, version: int | None = None) -> api.FlowDetails:
    return Library(services, caller).details(flow_id, version)


@post("/{flow_id:str}/versions", access=Access.RUN_CODE)
def save_flow(services: Services, caller: Caller, flow_id: str, data: api.FlowSave) -> api.FlowInfo:
    return Library(services, caller).save(flow_id, data)


@patch("/{flow_id:str}", access=Access.RUN_CODE)
def share_flow(services: Services, caller: Caller, flow_id: str, data: api.FlowSharing) -> api.FlowInfo:
    return Library(services, caller).share(flow_id, data.shared)


@delete("/{flow_id:str}", access=Access.RUN_CODE)
def delete_flow(services: Services, caller: Caller, flow_id: str) -> None:
    Library(services, caller).delete(flow_id)


@get("/{flow_id:str}/archive", access=Access.DATA, media_type="application/zip")
def download_flow(
    services: Services, caller: Caller, flow_id: str, version: int | None = None
) -> Response[bytes]:
    flow = Library(services, caller).open(flow_id, version)
    disposition = f'attachment; filename="{flow.info.flow_id}@{flow.version}.zip"'
    return Response(
        folders.to_archive(flow.files),
        media_type="application/zip",
        headers={"Content-Disposition": disposition},
    )


router = Router(
    "/flows",
    tags=["flows"],
    route_handlers=[
        *(list_flows, create_flow, outline_flow, get_flow),
        *(save_flow, share_flow, delete_flow, download_flow),
    ],
)
