"""Hashes what a function or an object does: its compiled code, its settings, and the user's code that it calls.

Comments, docstrings, line numbers and file names are left out, and so are values that the code itself changes, such as
a counter or a cache. A library's code counts only by its name.
"""

import dis
import enum
import functools
import json
import re
import sys
import sysconfig
from collections import UserDict, deque
from contextlib import suppress
from datetime import date, time, timedelta
from decimal import Decimal
from fractions import Fraction
from hashlib import sha256
from pathlib import Path, PurePath
from types import (
    BuiltinFunctionType,
    CodeType,
    FunctionType,
    MappingProxyType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any

from evalog.user_code.changing_state import (
    ATTRIBUTE_LOADS,
    NO_MEANING,
    ChangingState,
    Place,
    instructions,
    with_inner_code,
)

_PLAIN = (
    *(str, bytes, int, float, complex, type(None), range, enum.Enum, re.Pattern),
    *(Decimal, Fraction, date, time, timedelta),
)
# What is read of a library's object, such as a chat model or a prompt. Its other settings may differ by machine.
_LIBRARY_SETTINGS = ("model", "model_name", "temperature", "template")
# These methods give an object its settings, so what they assign is not state.
_CONSTRUCTORS = ("__init__", "__post_init__", "model_post_init")
_SECRET_NAME = re.compile(r"api_?key|secret|passw|(access|auth|api)_?token", re.IGNORECASE)
# Objects are followed this deep, since one that holds a client may reach most of the process.
_DEEPEST = 12


def fingerprint(*values: Any) -> str:
    # Code that changes a value may be met after the value, so describe again until nothing more is learnt.
    state, known = ChangingState(), -1
    while known < len(state):
        known = len(state)
        described = _Describer(state).of(values, 0)
    return sha256(repr(described).encode(errors="backslashreplace")).hexdigest()[:16]


def source_file(value: Any) -> Path | None:
    """The file that defines a function or a callable object, unless that is a library's or there is none."""
    while isinstance(value, functools.partial):
        value = value.func
    module = getattr(value, "__module__", None)
    file = getattr(sys.modules.get(module or ""), "__file__", None)
    return Path(file) if file and not _is_library(module) else None


@functools.cache
def _is_library(module: str | None) -> bool:
    root = (module or "").partition(".")[0]
    if root == "evalog" or root in sys.stdlib_module_names:
        return True
    file = getattr(sys.modules.get(module or ""), "__file__", None)
    return bool(file) and (
        not {"site-packages", "dist-packages"}.isdisjoint(Path(str(file)).parts)
        or Path(str(file)).is_relative_to(sysconfig.get_path("stdlib"))
    )


class _Describer:
    """Turns values into nested tuples whose repr is the same in every process."""

    def __init__(self, state: ChangingState) -> None:
        self._state = state
        # The objects that have been described. They are kept, so that no other object can take their id.
        self._seen: dict[int, object] = {}

    def of(self, value: Any, depth: int) -> Any:
        if isinstance(value, _PLAIN):
            # A pattern's repr is cut short, and a huge int has none.
            if isinstance(value, re.Pattern):
                return value.pattern, value.flags
            return hex(value) if type(value) is int else repr(value)
        if isinstance(value, PurePath):
            return value.name
        if depth > _DEEPEST:
            return type(value).__name__
        if not isinstance(value, tuple | frozenset | CodeType | ModuleType):
            if id(value) in self._seen:
                return "described before"
            self._seen[id(value)] = value
        if isinstance(value, tuple | list | deque):
            return tuple(self.of(each, depth + 1) for each in value)
        if isinstance(value, set | frozenset):
            return sorted(repr(self.of(each, depth + 1)) for each in value)
        if isinstance(value, dict | UserDict | MappingProxyType):
            kept = ((key, each) for key, each in list(value.items()) if not _is_secret(key, each))
            return sorted(repr(self.of(item, depth)) for item in kept)
        if isinstance(value, CodeType):
            return self._code(value, depth)
        if isinstance(value, ModuleType):
            return value.__name__
        return self._callable_or_object(value, depth + 1)

    def _callable_or_object(self, value: Any, depth: int) -> Any:
        if isinstance(value, functools.partial):
            return self.of((value.func, value.args, value.keywords), depth)
        if isinstance(value, MethodType):
            return self.of((value.__func__, value.__self__), depth)
        if isinstance(value, FunctionType) and not _is_library(value.__globals__.get("__name__")):
            return self._function(value, depth)
        attributes = getattr(value, "__dict__", {})
        if "__wrapped__" in attributes:
            return self.of(attributes["__wrapped__"], depth)
        if isinstance(value, type):
            return self._class(value, depth)
        if isinstance(value, FunctionType):
            # A library's factory keeps the settings that it was given in the closure.
            public = _public(_closure(value), "variable", ChangingState([value.__code__]))
            return value.__module__, value.__qualname__, self._settings(public, "variable", depth)
        if isinstance(value, BuiltinFunctionType):
            return value.__qualname__
        return self._object(value, attributes, depth)

    def _code(self, code: CodeType, depth: int) -> Any:
        every = list(dis.get_instructions(code))
        # A jump names an offset in bytes. This is the number of the instruction that stands there.
        numbers: dict[int, int] = {}
        steps: list[dis.Instruction] = []
        for each in every:
            numbers[each.offset] = len(steps)
            if each.opname not in NO_MEANING:
                steps.append(each)
        return [
            (
                each.opname.replace("LOAD_METHOD", "LOAD_ATTR"),
                numbers.get(each.argval)
                if each.opcode in dis.hasjrel
                # Before Python 3.12, `dis` does not look up the names of a call's keywords.
                else self.of(
                    code.co_consts[each.arg or 0] if each.opcode in dis.hasconst else each.argval, depth
                ),
            )
            for each in steps
        ]

    def _function(self, function: FunctionType, depth: int) -> Any:
        code, used = function.__code__, _closure(function)
        positional = code.co_varnames[: code.co_argcount]
        used |= dict(zip(positional[::-1], (function.__defaults__ or ())[::-1], strict=False))
        used |= function.__kwdefaults__ or {}
        if function.__name__ not in _CONSTRUCTORS:
            self._state.learn(code)
        module: Any = None
        of_modules: dict[str, Any] = {}
        for each in (step for inner in with_inner_code(code) for step in instructions(inner)):
            found = None
            if each.opname == "LOAD_GLOBAL" and each.argval in function.__globals__:
                found = used[each.argval] = function.__globals__[each.argval]
            elif module and each.opname in ATTRIBUTE_LOADS and each.argval in vars(module):
                found = of_modules[each.argval] = vars(module)[each.argval]
            module = found if isinstance(found, ModuleType) and not _is_library(found.__name__) else None
        used |= {
            name: each for name, each in of_modules.items() if not self._state.has("attribute", name, each)
        }
        return self._code(code, depth), self._settings(used, "variable", depth)

    def _class(self, kind: type, depth: int) -> Any:
        if _is_library(kind.__module__):
            return kind.__module__.partition(".")[0], kind.__qualname__
        members = {name: each for name, each in _members(kind).items() if callable(each) or name[0] != "_"}
        # A pydantic model keeps its fields elsewhere, and a judge reads their descriptions as part of its prompt.
        with suppress(Exception):
            members["the schema"] = _schema(kind)
        return self._settings(members, "attribute", depth)

    def _object(self, value: Any, attributes: dict[str, Any], depth: int) -> Any:
        kind = type(value)
        if isinstance(value, SimpleNamespace) or not _is_library(kind.__module__):
            found = _given_attributes(value)
        elif callable(value):
            found = _public(_given_attributes(value), "attribute", ChangingState(_running_code(kind)))
        else:
            found = _library_settings(value, attributes)
        return self._class(kind, depth), self._settings(found, "attribute", depth)

    def _settings(self, values: dict[str, Any], place: Place, depth: int) -> Any:
        return [
            (name, self.of(value, depth))
            for name, value in sorted(values.items())
            if not (self._state.has(place, name, value) or _is_secret(name, value))
        ]


def _schema(model: Any) -> str:
    """Leaves out the fields named like a key, whose default often comes from the environment."""
    text = json.dumps(model.model_json_schema())
    return repr(json.loads(text, object_hook=_without_secret_names))


def _without_secret_names(members: dict[str, Any]) -> dict[str, Any]:
    return {name: each for name, each in members.items() if not _SECRET_NAME.search(name)}


def _public(values: dict[str, Any], place: Place, state: ChangingState) -> dict[str, Any]:
    return {
        name: each for name, each in values.items() if name[0] != "_" and not state.has(place, name, each)
    }


def _given_attributes(value: Any) -> dict[str, Any]:
    """An object's attributes, also those in slots, without the ones that it computes on first use."""
    found = dict(getattr(value, "__dict__", {}))
    for base in type(value).__mro__:
        for name, member in vars(base).items():
            if isinstance(member, functools.cached_property):
                found.pop(name, None)
            elif isinstance(member, MemberDescriptorType) and not _is_library(base.__module__):
                found[name] = getattr(value, name, None)
    return found


def _library_settings(value: Any, attributes: dict[str, Any]) -> dict[str, Any]:
    """What a library's object holds that decides a score: an array's numbers, a template, or the model to call."""
    library = type(value).__module__.partition(".")[0]
    if library == "numpy" and hasattr(value, "tobytes"):
        content = value.tolist() if value.dtype.hasobject else sha256(value.tobytes()).hexdigest()
        return {"the array": (str(value.dtype), value.shape, content)}
    if library == "pandas" and hasattr(value, "to_csv"):
        return {"the table": value.to_csv()}
    if library == "jinja2" and "root_render_func" in attributes:
        return {"the template": attributes["root_render_func"].__code__}
    return {
        name: attributes[name]
        for name in _LIBRARY_SETTINGS
        if isinstance(attributes.get(name), _PLAIN) and name in attributes
    }


def _is_secret(name: Any, value: Any) -> bool:
    """A key may be replaced without changing what the code does."""
    return isinstance(name, str) and isinstance(value, str | None) and bool(_SECRET_NAME.search(name))


def _closure(function: FunctionType) -> dict[str, Any]:
    found = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        try:
            found[name] = cell.cell_contents
        except ValueError:  # The variable has no value yet.
            continue
    return found


def _members(kind: type) -> dict[str, Any]:
    """What the user's own classes in the hierarchy define, with methods as plain functions."""
    return {
        name: _plain_function(each)
        for base in reversed(kind.__mro__)
        if not _is_library(base.__module__)
        for name, each in vars(base).items()
    }


def _plain_function(member: Any) -> Any:
    if isinstance(member, property):
        return member.fget
    return (
        member.func if isinstance(member, functools.cached_property) else getattr(member, "__func__", member)
    )


def _running_code(kind: type) -> list[CodeType]:
    """The code of the class's methods, but for those that give an object its settings."""
    return [
        each.__code__
        for base in kind.__mro__
        for name, each in vars(base).items()
        if isinstance(each, FunctionType) and name not in _CONSTRUCTORS
    ]
