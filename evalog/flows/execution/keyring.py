"""Looks up the connections that a flow names, and keeps their secrets out of what it returns."""

import json
import os
from collections.abc import Iterable, Mapping
from typing import Any

from evalog.flows.graph import reference_text
from evalog.models.connections import Connection, ConnectionLookup
from evalog.models.secret_names import is_secret_name
from evalog.schemas.errors import InvalidInputError, NotFoundError
from evalog.schemas.traces import Span

# Shorter secrets are not hidden. Local servers take keys such as "none" or "ollama", which are also words
# that an answer may hold.
_SHORTEST_IN_OUTPUT = 8
_SHORTEST_IN_ERROR = 4


class Keyring:
    def __init__(self, lookup: ConnectionLookup | None) -> None:
        self._lookup = lookup
        self._found: dict[str, Connection] = {}
        self._secrets: list[str] = []
        # The values of environment variables that are named like secrets. A name is only a hint, so these
        # are hidden in errors but not in outputs.
        self._in_variables: list[str] = []

    @property
    def hides_outputs(self) -> bool:
        """False while no connection has given a secret, so that `hide` would change nothing."""
        return bool(self._secrets)

    def connections(self, names: list[str]) -> dict[str, Connection]:
        return {name: self._found[name] if name in self._found else self._find(name) for name in names}

    def _find(self, name: str) -> Connection:
        try:
            if self._lookup is None:
                raise KeyError(name)
            connection = self._lookup(name)
        except (LookupError, NotFoundError):
            raise NotFoundError(f"the flow uses the connection {name!r}, which does not exist") from None
        self._secrets = _longest_first([*self._secrets, *_forms(connection.secrets.values())])
        self._found[name] = connection
        return connection

    def environment(self, variables: Mapping[str, Any]) -> dict[str, str]:
        """Returns the variables as text, with each "${CONNECTION.key}" filled in."""
        return {name: self._variable(name, value) for name, value in variables.items()}

    def _variable(self, variable: str, value: Any) -> str:
        name, _, key = (reference_text(value) or "").partition(".")
        if key:
            connection = self.connections([name])[name]
            if connection.get(key) is None:
                raise InvalidInputError(
                    f"environment variable {variable}: connection {name!r} has no {key!r}"
                )
            value = connection[key]
        return json.dumps(value) if isinstance(value, dict | list) else str(value)

    def watch_variables(self, environment: Mapping[str, str]) -> None:
        self._in_variables = _forms(value for name, value in environment.items() if is_secret_name(name))

    def hide_in_error(self, text: str | None) -> str | None:
        return text and _starred(text, _longest_first(self._secrets + self._in_variables), _SHORTEST_IN_ERROR)

    def hide_in_span(self, span: Span) -> None:
        span.attributes = self.hide(span.attributes)
        span.status_message = self.hide_in_error(span.status_message) or ""
        # A span records an exception as an event, whose attributes hold the message and the stack trace.
        for event in span.events:
            event["attributes"] = {
                key: self.hide_in_error(value) if isinstance(value, str) else value
                for key, value in event["attributes"].items()
            }

    def hide(self, value: Any) -> Any:
        """Returns a JSON value with every connection's secret replaced by stars."""
        if not self._secrets:
            return value
        if isinstance(value, str):
            return _starred(value, self._secrets, _SHORTEST_IN_OUTPUT)
        if isinstance(value, list):
            return [self.hide(item) for item in value]
        if isinstance(value, dict):
            return {self.hide(key): self.hide(item) for key, item in value.items()}
        return value


def own_keyring() -> Keyring:
    """Returns a keyring for the secrets in this process's environment.

    Make a new one for each use, since an app may load its secrets into the environment at any time.
    """
    keyring = Keyring(None)
    keyring.watch_variables(os.environ)
    return keyring


def _forms(secrets: Iterable[Any]) -> list[str]:
    """Returns each secret as it is, stripped and escaped, since errors often show a value in quotes."""
    texts = [str(value) for value in secrets if value]
    return [form for text in texts for form in (text, text.strip(), repr(text)[1:-1], json.dumps(text)[1:-1])]


def _longest_first(secrets: Iterable[str]) -> list[str]:
    return sorted(set(secrets), key=len, reverse=True)


def _starred(text: str, secrets: Iterable[str], shortest: int) -> str:
    for secret in secrets:
        if len(secret) >= shortest:
            text = text.replace(secret, "***")
    return text
