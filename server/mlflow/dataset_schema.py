"""MLflow's `schema` of a dataset: the first type seen for each key, and keys never leave."""

from evalog.projections.datasets.json_types import first_types
from evalog.schemas.values import JsonObject, dumps
from evalog.server.services.datasets import OpenDataset

_REMEMBERED = 4096
# The client asks twice for each merge, so only the versions since the last answer are read.
_newest: dict[str, tuple[int, dict[tuple[str, str], str]]] = {}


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
