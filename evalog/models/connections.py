"""Connections: where a service is and the keys to it, under the class names that prompt flow uses."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, ClassVar

from evalog.schemas.errors import InvalidInputError


class Secret(str):
    """Marks a field of a CustomStrongTypeConnection as secret."""


class Connection(Mapping[str, Any]):
    """Settings and secrets, readable as attributes or as a mapping. Its repr hides the secrets."""

    # The `type` of a connection file.
    TYPE: ClassVar[str] = ""
    # The settings and their defaults. As positional arguments, they follow `api_key` in this order.
    SETTINGS: ClassVar[dict[str, str | None]] = {}

    def __init__(self, api_key: str | None = None, *values: Any, name: str = "", **settings: Any) -> None:
        given = dict(zip(self.SETTINGS, values, strict=False)) | settings
        if unknown := sorted(given.keys() - self.SETTINGS.keys()):
            known = ", ".join(["api_key", *self.SETTINGS])
            raise InvalidInputError(f"a {self.TYPE} connection has no {unknown[0]!r}; it has {known}")
        self.name = name
        self.configs: dict[str, Any] = {key: given.get(key) or value for key, value in self.SETTINGS.items()}
        self.secrets: dict[str, Any] = {"api_key": api_key}

    def __getitem__(self, key: str) -> Any:
        return self.secrets[key] if key in self.secrets else self.configs[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self.configs | self.secrets)

    def __len__(self) -> int:
        return len(self.configs | self.secrets)

    def __getattr__(self, key: str) -> Any:
        # Unpickling asks for attributes before there are any.
        if "secrets" in vars(self) and key in self:
            return self[key]
        raise AttributeError(f"the connection has no {key!r}")

    def __repr__(self) -> str:
        shown = {"name": self.name} | self.configs | dict.fromkeys(self.secrets, "***")
        return f"{type(self).__name__}({', '.join(f'{key}={value!r}' for key, value in shown.items())})"


class OpenAIConnection(Connection):
    """Connects to OpenAI or, with `base_url`, to any server that speaks its API.

    `model` and `embedding_model` are used by nodes that do not name a model themselves.
    """

    TYPE = "open_ai"
    SETTINGS: ClassVar = {"organization": None, "base_url": None, "model": None, "embedding_model": None}


class AzureOpenAIConnection(Connection):
    """Connects to the Azure OpenAI resource at `api_base`. Models are named by their deployments."""

    TYPE = "azure_open_ai"
    SETTINGS: ClassVar = {
        "api_base": None,
        "api_type": "azure",
        "api_version": "2024-02-01",
        "auth_mode": "key",
        "resource_id": None,
        "model": None,
        "embedding_model": None,
    }


class CustomConnection(Connection):
    """Holds any settings and secrets. With `base_url` and `api_key`, it serves LLM nodes too."""

    TYPE = "custom"

    def __init__(
        self,
        secrets: Mapping[str, Any] | None = None,
        configs: Mapping[str, Any] | None = None,
        *,
        name: str = "",
    ) -> None:
        self.name = name
        self.configs = dict(configs or {})
        self.secrets = dict(secrets or {})


class CustomStrongTypeConnection(CustomConnection):
    """Base of a tool's own connection class. A custom connection supplies the values of its fields."""

    def __init__(self, *sections: Any, **named: Any) -> None:
        super().__init__(*sections, **named)
        # Otherwise a default in the class body would hide the connection's value.
        vars(self).update({key: self[key] for key in self if hasattr(type(self), key)})


class ServerlessConnection(Connection):
    """Connects to a serverless model endpoint at `api_base` that speaks OpenAI's API."""

    TYPE = "serverless"
    SETTINGS: ClassVar = {"api_base": None}


class QdrantConnection(Connection):
    TYPE = "qdrant"
    SETTINGS: ClassVar = {"api_base": None}


class WeaviateConnection(Connection):
    TYPE = "weaviate"
    SETTINGS: ClassVar = {"api_base": None}


class CognitiveSearchConnection(Connection):
    TYPE = "cognitive_search"
    SETTINGS: ClassVar = {"api_base": None, "api_version": "2023-11-01"}


class AzureContentSafetyConnection(Connection):
    TYPE = "azure_content_safety"
    SETTINGS: ClassVar = {"endpoint": None, "api_version": "2023-10-01", "api_type": "Content Safety"}


class FormRecognizerConnection(Connection):
    TYPE = "form_recognizer"
    SETTINGS: ClassVar = {"endpoint": None, "api_version": "2023-07-31", "api_type": "Form Recognizer"}


class AzureAIServicesConnection(Connection):
    TYPE = "azure_ai_services"
    SETTINGS: ClassVar = {"endpoint": None}


class SerpConnection(Connection):
    TYPE = "serp"


CONNECTION_TYPES = {kind.TYPE: kind for kind in Connection.__subclasses__()}
# Finds a connection by name, or raises LookupError or NotFoundError. A dict's `__getitem__` will do.
ConnectionLookup = Callable[[str], Connection]


def make_connection(
    name: str, kind: str, configs: Mapping[str, Any], secrets: Mapping[str, Any]
) -> Connection:
    """Rebuilds a connection from its `name`, `TYPE`, `configs` and `secrets`."""
    if kind not in CONNECTION_TYPES:
        raise InvalidInputError(f"{kind!r} is not a connection type; use {', '.join(CONNECTION_TYPES)}")
    if kind == CustomConnection.TYPE:
        return CustomConnection(secrets, configs, name=name)
    if "name" in (values := {**configs, **secrets}):
        raise InvalidInputError(f"a {kind} connection has no setting 'name'")
    return CONNECTION_TYPES[kind](name=name, **values)
