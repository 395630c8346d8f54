"""The route that exports evidence."""

from litestar.response import Stream

from evalog.schemas.api.gates import GateRequest
from evalog.server.access.caller import Caller
from evalog.server.access.guard import Access
from evalog.server.evidence.service import EvidenceExport
from evalog.server.http.downloads import download
from evalog.server.http.routes import API, Routes

routes = Routes(API, tags=["runs"])


@routes.post(
    "/runs/{run_id:str}/evidence",
    access=Access.DATA,
    media_type="application/octet-stream",
    description="A zip file with the run, its records and the verdict of the gate that is asked. Stores nothing.",
)
def export_evidence(export: EvidenceExport, caller: Caller, run_id: str, data: GateRequest) -> Stream:
    return download(lambda file: export.write(file, caller, run_id, data), "evidence.zip")
