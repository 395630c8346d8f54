"""What the app's pickers offer."""

from evalog.projections.traces.field_names import field_names
from evalog.schemas.names import DEFAULT_NAMESPACE, namespace_of
from evalog.server.access.guard import Access
from evalog.server.routes.common import get
from evalog.server.services.everything import Services
from evalog.streams.logs.base import TRACES


@get(
    "/namespaces",
    access=Access.DATA,
    description="The catalog.schema names in use where the caller may create a dataset.",
)
def list_namespaces(services: Services) -> list[str]:
    entries = list(services.catalog.current().datasets.values())
    return sorted({DEFAULT_NAMESPACE, *(namespace_of(entry.name) for entry in entries if not entry.deleted)})


@get(
    "/trace-fields",
    access=Access.DATA,
    description="The names that a filter can use, with keys seen lately, and their kinds.",
)
def list_trace_fields(services: Services, experiment: str) -> dict[str, str]:
    return field_names(services.installation.readable(TRACES), experiment)
