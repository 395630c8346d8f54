"""MLflow's `schema` of a dataset: the first type seen for each key, and keys never leave."""

from collections.abc import Iterator

from msgspec import UNSET

from evalog.projections.datasets.json_types import TYPED_FIELDS, first_types
from evalog.schemas.api.datasets import Edit, Version
from evalog.schemas.values import JsonObject, dumps
from evalog.server.services.datasets import OpenDataset

_REMEMBERED = 4096
# The client asks twice for each merge, so only the versions since the last answer are read.
_newest: dict[str, tuple[int, dict[tuple[str, str], str]]] = {}


def _keys(edit: Edit) -> Iterator[tuple[str, str]]:
    """As `first_types` names them."""
    for field in TYPED_FIELDS:
        if isinstance(value := getattr(edit, field), dict):
            yield from ((field, key) for key in value)
        elif value not in (None, UNSET):
            yield field, ""


def note_commit(dataset_id: str, version: Version, edits: list[Edit]) -> None:
    """Edits that bring no new key leave the schema as it was, so the next answer needs no query."""
    known, types = _newest.get(dataset_id, (0, {}))
    made_the_next = version.number == known + 1 and (version.added or version.updated or version.removed)
    if types and made_the_next and all(key in types for edit in edits for key in _keys(edit)):
        _newest[dataset_id] = version.number, types


def schema_text(dataset: OpenDataset, version: int) -> str:
    dataset_id = dataset.entry.dataset_id
    known, types = _newest.get(dataset_id, (0, {}))
    if known > version:
        types = first_types(dataset.tables, dataset.head, 0, version)
    elif known < version:
        types = first_types(dataset.tables, dataset.head, known, version) | types
        if len(_newest) > _REMEMBERED:
            _newest.clear()
        _newest[dataset_id] = version, types
    schema: JsonObject = {"inputs": {}, "outputs": {}, "expectations": {}, "version": "1.0"}
    for (field, key), kind in types.items():
        schema[field][key] = kind
    if (plain := schema["outputs"].pop("", None)) and not schema["outputs"]:
        schema["outputs"] = plain
    return dumps(schema)
