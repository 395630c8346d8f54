"""Declaring routes, and the bounds of paging parameters."""

from collections.abc import Callable
from functools import partial
from inspect import isclass, iscoroutinefunction
from typing import Annotated, Any, Protocol, TypeVar, get_type_hints

from litestar import Request
from litestar.di import Provide
from litestar.handlers import HTTPRouteHandler
from litestar.params import Parameter

from evalog.schemas.limits import MAX_PAGE_SIZE
from evalog.server.access.guard import Access, caller_of
from evalog.server.wiring import Service, Wiring

API = "/api/v1"

AnyRequest = Request[Any, Any, Any]
Handler = TypeVar("Handler", bound=Callable[..., Any])
Limit = Annotated[int, Parameter(ge=1, le=MAX_PAGE_SIZE)]
Offset = Annotated[int, Parameter(ge=0, lt=1 << 48)]


class _Declaration(Protocol):
    def __call__(
        self, path: str | list[str] = "", *, access: Access, **options: Any
    ) -> Callable[[Handler], Handler]: ...


class Routes:
    """A group of routes. `options` are Litestar's, for each of the handlers. Declare a route like this:

        @routes.get("/{alert_id:str}", access=Access.DATA)
        def get_alert(alerts: Alerts, caller: Caller, alert_id: str) -> AlertInfo: ...

    A parameter whose type is a Service gets that service, limited to the caller's rights. A handler that is not
    `async` runs on a thread, since services block.
    """

    def __init__(self, prefix: str, *, on_workers: bool = False, **options: Any) -> None:
        self.on_workers = on_workers
        self._prefix = prefix
        self._options = options
        self._declared: list[tuple[Callable[..., Any], dict[str, Any]]] = []
        self.get: _Declaration = partial(self.route, "GET")
        self.post: _Declaration = partial(self.route, "POST")
        self.put: _Declaration = partial(self.route, "PUT")
        self.patch: _Declaration = partial(self.route, "PATCH")
        self.delete: _Declaration = partial(self.route, "DELETE")

    def route(
        self, method: str | list[str], path: str | list[str] = "", *, access: Access, **options: Any
    ) -> Callable[[Handler], Handler]:
        def declare(handler: Handler) -> Handler:
            paths = [self._prefix + each for each in ([path] if isinstance(path, str) else path)]
            own = {"path": paths, "http_method": method, "access": access, "status_code": 200}
            if not iscoroutinefunction(handler):
                own["sync_to_thread"] = True
            self._declared.append((handler, self._options | own | options))
            return handler

        return declare

    def handlers(self, provider_of: Callable[[type], Provide], **overrides: Any) -> list[HTTPRouteHandler]:
        """Litestar's handlers for these routes. Each app needs its own."""
        handlers = []
        for function, options in self._declared:
            services = {
                name: provider_of(hint)
                for name, hint in get_type_hints(function).items()
                if isclass(hint) and issubclass(hint, Service)
            }
            dependencies = {"dependencies": options.get("dependencies", {}) | services}
            handlers.append(HTTPRouteHandler(**(options | dependencies | overrides))(function))
        return handlers


def service_provider(wiring: Wiring, service: type) -> Provide:
    def provide(request: AnyRequest) -> Any:
        return wiring.get(service, caller_of(request))

    return Provide(provide, sync_to_thread=False)
