"""Finds the variables and attributes that code changes as it runs, such as counters and caches."""

import dis
import inspect
from collections.abc import Iterable, Iterator, MutableSet
from types import CodeType
from typing import Any, Literal

Place = Literal["variable", "attribute"]

_CHANGING_METHODS = frozenset(
    (
        *("add", "append", "appendleft", "clear", "discard", "extend", "insert", "move_to_end", "pop"),
        *("popitem", "popleft", "remove", "reverse", "setdefault", "sort", "update"),
    )
)
# What the compiler adds or leaves out depending on the layout of the source, or on whether a name is an import.
NO_MEANING = frozenset(("EXTENDED_ARG", "NOP", "PRECALL", "PUSH_NULL", "RESUME"))
ATTRIBUTE_LOADS = ("LOAD_ATTR", "LOAD_METHOD")
_VARIABLE_LOADS = ("LOAD_GLOBAL", "LOAD_FAST", "LOAD_DEREF")


def with_inner_code(code: CodeType) -> Iterator[CodeType]:
    """The code, and the functions and comprehensions inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from with_inner_code(constant)


def instructions(code: CodeType) -> list[dis.Instruction]:
    return [each for each in dis.get_instructions(code) if each.opname not in NO_MEANING]


class ChangingState:
    """Goes by names, since a cache that one function fills is often read by another."""

    def __init__(self, codes: Iterable[CodeType] = ()) -> None:
        self._codes: set[CodeType] = set()
        self._assigned: set[tuple[Place, str]] = set()
        self._changed_in_place: set[tuple[Place, str]] = set()
        for code in codes:
            self.learn(code)

    def __len__(self) -> int:
        return len(self._assigned) + len(self._changed_in_place)

    def has(self, place: Place, name: str, value: Any) -> bool:
        is_container = isinstance(value, MutableSet) or hasattr(type(value), "__setitem__")
        return (place, name) in self._assigned or (is_container and (place, name) in self._changed_in_place)

    def learn(self, function: CodeType) -> None:
        if function in self._codes:
            return
        self._codes.add(function)
        # What is in the function's own variables is made anew by each call, but its arguments come from outside.
        outside = {*inspect.getargs(function).args, *function.co_freevars}
        for code in with_inner_code(function):
            steps = instructions(code)
            for number, step in enumerate(steps):
                if step.opname == "STORE_GLOBAL" or (
                    step.opname == "STORE_DEREF" and step.argval in function.co_freevars
                ):
                    self._assigned.add(("variable", step.argval))
                elif step.opname == "STORE_ATTR" and _target(step, steps[:number], outside):
                    self._assigned.add(("attribute", step.argval))
                elif _changes_in_place(step) and (target := _target(step, steps[:number], outside)):
                    self._changed_in_place.add(target)


def _changes_in_place(step: dis.Instruction) -> bool:
    return step.opname in ("STORE_SUBSCR", "DELETE_SUBSCR", "STORE_SLICE") or (
        step.opname in ATTRIBUTE_LOADS and step.argval in _CHANGING_METHODS
    )


def _target(
    step: dis.Instruction, before: list[dis.Instruction], outside: set[str]
) -> tuple[Place, Any] | None:
    """The last name in the expression that `step` acts on, such as `seen` in `self.seen[key] = 1`.

    The parts of that expression are the instructions that start at the same place in the source as `step`.
    It is None if the expression starts with one of the function's own variables.
    """
    parts = [number for number, each in enumerate(before) if _start(each) == _start(step)]
    loads = [before[each] for each in parts if before[each].opname.startswith(_VARIABLE_LOADS)]
    if loads:
        root = loads[-1].argval[0] if isinstance(loads[-1].argval, tuple) else loads[-1].argval
    else:
        # From Python 3.13, one instruction may load two variables, and it has the position of the first.
        earlier = before[: parts[0]] if parts else before
        root = next((each.argval[1] for each in earlier[::-1] if each.opname.count("_FAST") == 2), None)
    if root not in outside and not (loads and loads[-1].opname == "LOAD_GLOBAL"):
        return None
    attributes = [before[each].argval for each in parts if before[each].opname in ATTRIBUTE_LOADS]
    return ("attribute", attributes[-1]) if attributes else ("variable", root)


def _start(step: dis.Instruction) -> tuple[int | None, int | None] | None:
    return step.positions and (step.positions.lineno, step.positions.col_offset)
