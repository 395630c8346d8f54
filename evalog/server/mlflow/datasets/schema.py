"""MLflow's `schema` of a dataset. It has the first type seen for each key, even a key that no record has now."""

from collections.abc import Iterator, Sequence

from msgspec import UNSET

from evalog.projections.datasets.reading.json_types import TYPED_FIELDS, KeyTypes, VersionRange, first_types
from evalog.schemas.api.datasets import Edit, Version
from evalog.schemas.values import JsonObject, dumps
from evalog.server.datasets.open_dataset import OpenDataset

_REMEMBERED = 4096
# The client asks twice for each merge, so only the versions since the last answer are read.
_newest: dict[str, tuple[int, KeyTypes]] = {}


def _keys(edit: Edit) -> Iterator[tuple[str, str]]:
    """The fields and keys that the edit sets, named as `first_types` names them."""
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


def schema_texts(versions: Sequence[tuple[OpenDataset, int]]) -> list[str | None]:
    """The schemas of several datasets, each at one version, from at most one query. Version 0 has no schema."""
    known: dict[str, KeyTypes] = {}
    spans = []
    for dataset, version in versions:
        remembered, types = _newest.get(dataset.entry.dataset_id, (0, {}))
        after, known[dataset.entry.dataset_id] = (remembered, types) if remembered <= version else (0, {})
        if after < version:
            spans.append(VersionRange(dataset.head, after, version))
    found = first_types(versions[0][0].tables, spans) if spans else {}
    if len(_newest) > _REMEMBERED:
        _newest.clear()
    for head, _, version in spans:
        types = known[head.dataset_id] = found[head.dataset_id] | known[head.dataset_id]
        if version == head.version:
            _newest[head.dataset_id] = version, types
    return [_as_text(known[dataset.entry.dataset_id]) if version else None for dataset, version in versions]


def _as_text(types: KeyTypes) -> str:
    schema: JsonObject = {"inputs": {}, "outputs": {}, "expectations": {}, "version": "1.0"}
    for (field, key), kind in types.items():
        schema[field][key] = kind
    if (plain := schema["outputs"].pop("", None)) and not schema["outputs"]:
        schema["outputs"] = plain
    return dumps(schema)
