"""Hashes what a function or an object does: its compiled code, its settings, and the user's code that it calls.

Comments, docstrings, line numbers and file names are left out, and so are values that the code itself changes, such as
a counter or a cache. A library's code counts only by its name.
"""

import dis
import enum
import functools
import re
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from decimal import Decimal
from hashlib import sha256
from itertools import pairwise
from pathlib import Path, PurePath
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

_PLAIN = (str, bytes, int, float, complex, type(None), range, Decimal, enum.Enum, re.Pattern)
_CONTAINERS = (list, dict, set)
_CHANGING_METHODS = frozenset(
    (
        *("add", "append", "clear", "discard", "extend", "insert", "pop", "popitem", "remove"),
        *("reverse", "setdefault", "sort", "update"),
    )
)
# What the compiler adds or leaves out depending on the layout of the source, or on whether a name is an import.
_NO_MEANING = frozenset(("EXTENDED_ARG", "NOP", "PRECALL", "PUSH_NULL", "RESUME"))
_SECRET_NAME = re.compile(r"api_?key|secret|passw|(access|auth|api)_?token", re.IGNORECASE)
# Objects are followed this deep, since one that holds a client may reach most of the process.
_DEEPEST = 12


def fingerprint(*values: Any) -> str:
    return sha256(repr(_Describer().of(values, 0)).encode(errors="backslashreplace")).hexdigest()[:16]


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


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    """The instructions of the code, and of the functions and comprehensions inside it."""
    yield from (each for each in dis.get_instructions(code) if each.opname not in _NO_MEANING)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


class _State:
    """Knows which variables and attributes some code changes as it runs. Those are not settings."""

    def __init__(self, codes: Iterable[CodeType]) -> None:
        steps = [each for code in codes for each in _instructions(code)]
        self._names = {
            each.argval for each in steps if each.opname in ("STORE_GLOBAL", "STORE_DEREF", "STORE_ATTR")
        }
        self._containers = {
            first.argval
            for first, second in pairwise(steps)
            if isinstance(first.argval, str)
            and isinstance(second.argval, str)
            and second.argval in _CHANGING_METHODS
        }
        self._stores_items = any(each.opname in ("STORE_SUBSCR", "DELETE_SUBSCR") for each in steps)

    def has(self, name: str, value: Any) -> bool:
        if isinstance(value, _CONTAINERS) and (
            name in self._containers or (self._stores_items and not name.isupper())
        ):
            return True
        return name in self._names


class _Describer:
    """Turns values into nested tuples whose repr is the same in every process."""

    def __init__(self) -> None:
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
        if isinstance(value, tuple | list):
            return tuple(self.of(each, depth + 1) for each in value)
        if isinstance(value, set | frozenset):
            return sorted(repr(self.of(each, depth + 1)) for each in value)
        if isinstance(value, dict):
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
            return (
                value.__module__,
                value.__qualname__,
                self._settings(_closure(value), [value.__code__], depth, True),
            )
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
            if each.opname not in _NO_MEANING:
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
        module: Any = None
        for each in _instructions(code):
            found = None
            if each.opname == "LOAD_GLOBAL" and each.argval in function.__globals__:
                found = used[each.argval] = function.__globals__[each.argval]
            elif module and each.opname in ("LOAD_ATTR", "LOAD_METHOD") and each.argval in vars(module):
                found = used[each.argval] = vars(module)[each.argval]
            module = found if isinstance(found, ModuleType) and not _is_library(found.__name__) else None
        return self._code(code, depth), self._settings(used, [code], depth)

    def _class(self, kind: type, depth: int) -> Any:
        if _is_library(kind.__module__):
            return kind.__module__.partition(".")[0], kind.__qualname__
        members = {name: each for name, each in _members(kind).items() if callable(each) or name[0] != "_"}
        return self._settings(members, _running_code(kind), depth)

    def _object(self, value: Any, attributes: dict[str, Any], depth: int) -> Any:
        kind = type(value)
        is_library = _is_library(kind.__module__)
        # Of a library's objects only a scorer has settings worth knowing. A client's differ from machine to machine.
        if is_library and not callable(value):
            return self._class(kind, depth)
        return self._class(kind, depth), self._settings(attributes, _running_code(kind), depth, is_library)

    def _settings(
        self, values: dict[str, Any], codes: list[CodeType], depth: int, public_only: bool = False
    ) -> Any:
        state = _State(codes)
        return [
            (name, self.of(value, depth))
            for name, value in sorted(values.items())
            if not (
                state.has(name, value) or _is_secret(name, value) or (public_only and name.startswith("_"))
            )
        ]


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
        name: each.fget if isinstance(each, property) else getattr(each, "__func__", each)
        for base in reversed(kind.__mro__)
        if not _is_library(base.__module__)
        for name, each in vars(base).items()
    }


def _running_code(kind: type) -> list[CodeType]:
    """The code of the class's methods, but for those that give an object its settings."""
    return [
        each.__code__
        for base in kind.__mro__
        for name, each in vars(base).items()
        if isinstance(each, FunctionType) and name not in ("__init__", "__post_init__")
    ]
