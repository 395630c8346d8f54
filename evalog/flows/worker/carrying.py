"""Packs the values that a line hands to aggregation.

They are packed as JSON where that loses nothing, because JSON can be stored and lets a run resume.
Any other values are pickled.
"""

import math
import pickle
import sys
from typing import Any

from evalog.user_code.plain import to_plain

_TAG = "$python"
_CONTAINERS: dict[str, Any] = {"tuple": tuple, "set": set, "frozenset": frozenset, "dict": dict}


def pack(values: dict[str, Any]) -> dict[str, Any] | bytes:
    try:
        return {name: _encode(value, 0) for name, value in values.items()}
    except TypeError:
        pass
    try:
        return pickle.dumps(values)
    except Exception as error:
        raise TypeError(f"a value that aggregation needs cannot leave its process: {error}") from None


def unpack(packed: dict[str, Any] | bytes) -> dict[str, Any]:
    if isinstance(packed, bytes):
        return dict(pickle.loads(packed))
    return {name: _decode(value) for name, value in packed.items()}


def _encode(value: Any, depth: int) -> Any:
    kind = type(value)
    if value is None or kind in (bool, int) or (kind is str and to_plain(value) == value):
        return value
    if kind is float:
        return value if math.isfinite(value) else {_TAG: ["float", repr(value)]}
    # One level of a tagged value takes up to three levels of JSON, whose depth is limited in storage.
    if depth > 30:
        raise TypeError
    depth += 1
    if kind is list:
        return [_encode(item, depth) for item in value]
    if kind is dict and _TAG not in value and all(type(key) is str for key in value):
        return {_encode(key, depth): _encode(item, depth) for key, item in value.items()}
    if kind in _CONTAINERS.values():
        items = map(list, value.items()) if kind is dict else value
        return {_TAG: [kind.__name__, [_encode(item, depth) for item in items]]}
    numpy = sys.modules.get("numpy")
    if numpy and (kind is numpy.ndarray or isinstance(value, numpy.generic)) and value.dtype.kind in "biuf":
        if kind is numpy.ndarray and not (value.ndim and value.size):
            raise TypeError
        return {_TAG: ["numpy", [value.dtype.name, _encode(value.tolist(), depth)]]}
    raise TypeError


def _decode(value: Any) -> Any:
    if isinstance(value, list):
        return [_decode(item) for item in value]
    if not isinstance(value, dict):
        return value
    if _TAG not in value:
        return {key: _decode(item) for key, item in value.items()}
    kind, content = value[_TAG]
    if kind == "float":
        return float(content)
    if kind == "numpy":
        import numpy  # Only a flow that uses numpy gets here.

        return numpy.array(_decode(content[1]), content[0])[()]
    return _CONTAINERS[kind](_decode(content))
