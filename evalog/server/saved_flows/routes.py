"""Routes for the flows that the server keeps."""

from litestar import Response

from evalog.flows.loading.outline import outline_of
from evalog.schemas.api import flows as api
from evalog.server.access.guard import Access
from evalog.server.http.routes import API, Routes
from evalog.server.saved_flows import folders
from evalog.server.saved_flows.library import FlowLibrary

routes = Routes(f"{API}/flows", tags=["flows"])


@routes.get(
    access=Access.DATA,
    description="The caller's own and shared flows, last saved first, and then the gallery.",
)
def list_flows(library: FlowLibrary) -> list[api.FlowInfo]:
    return library.all()


@routes.post(access=Access.RUN_CODE)
def create_flow(library: FlowLibrary, data: api.NewFlow) -> api.FlowInfo:
    return library.create(data)


@routes.post(
    "/outline", access=Access.RUN_CODE, description="Checks a folder's graph; runs and stores nothing."
)
def outline_flow(data: api.FlowContent) -> api.FlowOutline:
    return outline_of(folders.checked(data.files))


@routes.get("/{flow_id:str}", access=Access.DATA)
def get_flow(library: FlowLibrary, flow_id: str, version: int | None = None) -> api.FlowDetails:
    return library.details(flow_id, version)


@routes.post("/{flow_id:str}/versions", access=Access.RUN_CODE)
def save_flow(library: FlowLibrary, flow_id: str, data: api.FlowSave) -> api.FlowInfo:
    return library.save(flow_id, data)


@routes.patch("/{flow_id:str}", access=Access.RUN_CODE)
def share_flow(library: FlowLibrary, flow_id: str, data: api.FlowSharing) -> api.FlowInfo:
    return library.share(flow_id, data.shared)


@routes.delete("/{flow_id:str}", access=Access.RUN_CODE)
def delete_flow(library: FlowLibrary, flow_id: str) -> None:
    library.delete(flow_id)


@routes.get("/{flow_id:str}/archive", access=Access.DATA, media_type="application/zip")
def download_flow(library: FlowLibrary, flow_id: str, version: int | None = None) -> Response[bytes]:
    flow = library.open(flow_id, version)
    disposition = f'attachment; filename="{flow.info.flow_id}@{flow.version}.zip"'
    return Response(
        folders.to_archive(flow.files),
        media_type="application/zip",
        headers={"Content-Disposition": disposition},
    )
