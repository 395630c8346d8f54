"""What the app's pickers offer."""

from evalog.projections.traces.field_names import field_names
from evalog.schemas.names import DEFAULT_NAMESPACE, namespace_of
from evalog.server.access.guard import Access
from evalog.server.access.rights import ANY
from evalog.server.http.routes import get
from evalog.server.wiring import Services
from evalog.streams.logs.base import TRACES


@get(
    "/namespaces",
    access=Access.DATA,
    description="The catalog.schema names in use where the caller may create a dataset.",
)
def list_namespaces(services: Services) -> list[str]:
    in_use = {namespace_of(entry.name) for entry in services.datasets.entries() if not entry.deleted}
    granted = {name for name in services.rights.namespaces if not name.endswith(ANY)}
    return sorted(
        name
        for name in {DEFAULT_NAMESPACE, *in_use, *granted}
        if services.rights.in_namespace("create", name)
    )


@get(
    "/trace-fields",
    access=Access.DATA,
    description="The names that a filter can use, with keys seen lately, and their kinds.",
)
def list_trace_fields(services: Services, experiment: str) -> dict[str, str]:
    services.rights.require_experiment("read", experiment)
    return field_names(services.installation.readable(TRACES), experiment, services.traces.visibility())
