"""Serves `import promptflow…` inside a worker, whether or not the real package is installed."""

import importlib
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType, SimpleNamespace
from typing import Any

from evalog.flows import tools
from evalog.models import connections

_TRACING = "evalog.tracing.decorator"
_CONNECTIONS = {name: kind for name, kind in vars(connections).items() if name.endswith("Connection")}
_TOOLS = {
    "tool": tools.tool,
    "log_metric": tools.log_metric,
    "log_flow_metric": tools.log_metric,
    "ToolProvider": tools.ToolProvider,
    "trace": _TRACING,
}
_CALLS = "evalog.models.calls"
_CLASSES = "evalog.flows.worker.promptflow_classes"
_CHAT = {"chat": _CALLS, "completion": _CALLS}
# The names that each of prompt flow's modules offers. Where the value is a string, the name is imported
# from that module of evalog when it is first used.
_MODULES: dict[str, dict[str, Any]] = {
    "": _TOOLS,
    "core": _TOOLS,
    "core._connection": _CONNECTIONS,
    "_core": {},
    "_core.tool": _TOOLS | {"InputSetting": SimpleNamespace},
    "_core.metric_logger": _TOOLS,
    "_internal": _TOOLS,
    "connections": _CONNECTIONS,
    "entities": _CONNECTIONS | {"InputSetting": SimpleNamespace},
    "client": {},
    "contracts": {},
    "contracts.multimedia": {},
    "contracts.tool": dict.fromkeys(("ValueType", "ToolType"), _CLASSES),
    "contracts.types": {
        "Secret": connections.Secret,
        "PromptTemplate": tools.PromptTemplate,
        "FilePath": str,
    },
    "exceptions": dict.fromkeys(
        ("PromptflowException", "UserErrorException", "SystemErrorException", "ValidationException"), _CLASSES
    ),
    "tracing": {
        "ThreadPoolExecutorWithContext": _CLASSES,
        "trace": _TRACING,
        "start_trace": lambda *args, **kwargs: None,
    },
    "tools": {},
    "tools.aoai": _CHAT,
    "tools.openai": _CHAT,
    "tools.embedding": {"embedding": _CALLS},
    "tools.common": {
        "parse_chat": "evalog.models.messages",
        "render_jinja_template": "evalog.models.prompts",
    },
}
_UNSUPPORTED = (
    *("Prompty", "AsyncPrompty", "AzureOpenAIModelConfiguration", "OpenAIModelConfiguration"),
    *("PFClient", "load_flow", "load_run", "Flow", "Image"),
)


class _Importer:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        package, _, inner = name.partition(".")
        if package != "promptflow":
            return None
        if inner not in _MODULES:
            raise ModuleNotFoundError(f"{name} is not supported by evalog", name=name)
        return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        inner = module.__name__.partition(".")[2]
        names = _MODULES[inner]

        def find(name: str) -> Any:
            if name in names:
                found = names[name]
                return getattr(importlib.import_module(found), name) if isinstance(found, str) else found
            if f"{inner}.{name}".lstrip(".") in _MODULES:
                return importlib.import_module(f"{module.__name__}.{name}")
            if name in _UNSUPPORTED:
                raise ImportError(f"{module.__name__}.{name} is not supported by evalog")
            raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")

        vars(module).update(__getattr__=find, __all__=list(names))


def install() -> None:
    sys.meta_path.insert(0, _Importer())
