"""Chat, completion and embedding calls, with prompt flow's parameters and results."""

import json
from collections.abc import Mapping
from typing import Any

from evalog.models.client import ModelClient
from evalog.models.connections import Connection
from evalog.models.messages import guard, parse_chat
from evalog.schemas.errors import UnavailableError
from evalog.user_code.coercion import coerce

_COMMON = {
    **dict.fromkeys(("model", "deployment_name", "user"), "string"),
    **dict.fromkeys(("temperature", "top_p", "presence_penalty", "frequency_penalty"), "double"),
    **dict.fromkeys(("max_tokens", "n", "seed"), "int"),
    **dict.fromkeys(("stop", "logit_bias", "stream"), "object"),
}
_CHAT_ONLY = ("response_format", "tools", "tool_choice", "functions", "function_call")
# For each API, the type of each of its parameters.
PARAMETERS = {
    "chat": _COMMON | dict.fromkeys(_CHAT_ONLY, "object") | {"max_completion_tokens": "int"},
    "completion": _COMMON | {"suffix": "string", "logprobs": "int", "echo": "bool", "best_of": "int"},
}

_clients: dict[str, ModelClient] = {}


def client_for(connection: Connection) -> ModelClient:
    key = json.dumps([connection.name, connection.TYPE, dict(connection)], default=str)
    return _clients.get(key) or _clients.setdefault(key, ModelClient(connection))


def read_parameters(api: str, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the model parameters among a node's inputs, converted to their types. Unset ones are left out."""
    parameters: dict[str, Any] = {"temperature": 1.0, "top_p": 1.0}
    for name, type_name in PARAMETERS[api].items():
        value = arguments.get(name)
        # A line's result is the whole reply, so streaming would gain nothing.
        if value is None or value == "" or name == "stream" or (name == "max_tokens" and value == "inf"):
            continue
        if (value := coerce(value, type_name, name)) not in (None, [], {}):
            parameters[name] = value
    return parameters


def send_chat(client: ModelClient, prompt: str, arguments: Mapping[str, Any]) -> Any:
    body = read_parameters("chat", arguments) | {"messages": parse_chat(prompt)}
    message = _pick(client.post("chat/completions", body), "choices", 0, "message")
    return message if "tools" in body or "functions" in body else message.get("content") or ""


def send_completion(client: ModelClient, prompt: str, arguments: Mapping[str, Any]) -> Any:
    body = {"max_tokens": 16, "prompt": prompt} | read_parameters("completion", arguments)
    return _pick(client.post("completions", body), "choices", 0, "text")


def _pick(reply: Any, *path: str | int) -> Any:
    try:
        for key in path:
            reply = reply[key]
    except (LookupError, TypeError):
        raise UnavailableError(f"the model's reply has no {'.'.join(map(str, path))}") from None
    return reply


def embedding(connection: Connection, input: str, deployment_name: str = "", model: str = "") -> list[float]:
    body = {"input": input, "model": model, "deployment_name": deployment_name}
    return list(_pick(client_for(connection).post("embeddings", body), "data", 0, "embedding"))


def chat(connection: Connection, prompt: str, **arguments: Any) -> Any:
    """Calls a chat model from a Python tool. `arguments` are model parameters and variables of `prompt`."""
    return send_chat(client_for(connection), _render(prompt, guard(arguments)), arguments)


def completion(connection: Connection, prompt: str, **arguments: Any) -> Any:
    return send_completion(client_for(connection), _render(prompt, arguments), arguments)


def _render(template: str, values: Mapping[str, Any]) -> str:
    from evalog.models.prompts import compile_template

    return compile_template(template).render(values)
