"""Reads a run's options in prompt flow's forms: from a run.yml, or from `--set`."""

from pathlib import Path
from typing import Any

import msgspec

from evalog.cli.common.promptflow_syntax import read_declaration
from evalog.schemas.errors import InvalidInputError
from evalog.sdk.runs.data import holds_data

# These keys choose machines in Azure, so evalog ignores them.
_CLOUD_KEYS = ("resources", "runtime", "identity", "environment", "properties")


class _RunFile(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    """The keys that a run.yml may have."""

    flow: str | None = None
    data: str | None = None
    run: str | None = None
    resume_from: str | None = None
    variant: str | None = None
    filter: str | None = None
    split: str | None = None
    join_on: str | list[str] | None = None
    name: str | None = None
    display_name: str | None = None
    description: str | None = None
    experiment: str | None = None
    connection: str | None = None
    model: str | None = None
    concurrency: int | None = None
    workers: int | None = None
    timeout: float | None = None
    tags: dict[str, Any] = {}
    column_mapping: dict[str, Any] = {}
    environment_variables: dict[str, Any] = {}
    connections: dict[str, dict[str, Any]] = {}
    evaluations: list["_RunFile"] = []


def _options_in(declared: _RunFile, folder: Path) -> dict[str, Any]:
    """Converts a run.yml into arguments for `evalog.run`.

    Paths are relative to `folder`. A flow or data value that is not a path there is kept as the name of a gallery
    flow or a dataset.
    """
    options: dict[str, Any] = msgspec.to_builtins(declared)
    for key in options.keys() & {"flow", "data"}:
        if (path := folder / options[key]).exists() and (key == "flow" or holds_data(path)):
            options[key] = path
    for key in options.keys() & {"display_name", "description"}:
        options.setdefault("tags", {})[key] = options.pop(key)
    if declared.evaluations:
        options["evaluations"] = [_options_in(each, folder) for each in declared.evaluations]
    return options


def _declared_options(declared: dict[str, Any], folder: Path, where: object) -> dict[str, Any]:
    local = {key: value for key, value in declared.items() if key not in _CLOUD_KEYS}
    try:
        return _options_in(msgspec.convert(local, _RunFile, strict=False), folder)
    except msgspec.ValidationError as error:
        raise InvalidInputError(f"{where}: {error}") from None


def read_run_file(path: Path) -> dict[str, Any]:
    return _declared_options(read_declaration(path), path.parent, path)


def read_settings(settings: dict[str, str]) -> dict[str, Any]:
    """Reads the values of `--set`, whose keys are those of a run.yml with a dot for each level of nesting.

    Only "connections" has two levels below it. In any other key, a second dot is part of the name.
    """
    declared: dict[str, Any] = {}
    for name, text in settings.items():
        value: Any = text
        for key in reversed(name.split(".", 2 if name.startswith("connections.") else 1)):
            value = {key: value}
        declared = merged(declared, value)
    return _declared_options(declared, Path(), "--set")


def merged(old: Any, new: Any) -> Any:
    """Merges nested dicts. Where both have a key, the value in `new` wins."""
    if isinstance(old, dict) and isinstance(new, dict):
        return old | {key: merged(old.get(key), value) for key, value in new.items()}
    return new
