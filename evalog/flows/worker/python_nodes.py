"""Finds the function behind a Python node, and fits the node's literal inputs to its parameters."""

import functools
import inspect
import pkgutil
import re
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from types import ModuleType, NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from evalog.flows.graph import Node
from evalog.flows.tools import TOOL_MARK, PromptTemplate, ToolProvider
from evalog.flows.worker.loaded_node import LoadedNode
from evalog.models.connections import Connection, CustomConnection, CustomStrongTypeConnection
from evalog.schemas.errors import InvalidInputError
from evalog.user_code.coercion import coerce

_TYPE_NAMES = {int: "int", float: "double", bool: "bool", list: "list"}


class PythonNode(LoadedNode):
    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self._provider, self._function = (
            _installed_tool(node.tool) if node.tool else _own_tool(str(node.path))
        )
        self._constructor = _parameters(self._provider.__init__, method=True) if self._provider else {}
        parameters = self._constructor | _parameters(self._function, method=bool(self._provider))
        self.defaulted = {name for name, each in parameters.items() if each.default is not each.empty}
        self._types = {name: _types(each, self._function) for name, each in parameters.items()}
        # Editors write an input that was left empty as "".
        self.literals = {name: each for name, each in self.literals.items() if each not in (None, "")}
        for name, types in self._types.items():
            if node.kind == "custom_llm" and PromptTemplate in types:
                self.literals[name] = PromptTemplate(Path(str(node.path)).read_text("utf-8-sig"))
            elif name in self.literals:
                self._fit_literal(name, types)
        given = self.references.keys() | self.literals.keys()
        if missing := sorted(parameters.keys() - self.defaulted - given):
            raise InvalidInputError(f"its tool needs the input {missing[0]!r}")
        kinds = {each.kind for each in inspect.signature(self._function).parameters.values()}
        if (unknown := sorted(given - parameters.keys())) and inspect.Parameter.VAR_KEYWORD not in kinds:
            raise InvalidInputError(f"its tool has no parameter {unknown[0]!r}")

    def _fit_literal(self, name: str, types: tuple[Any, ...]) -> None:
        value, only = self.literals[name], types[0] if len(types) == 1 else None
        if any(_is_subclass(each, Connection) for each in types):
            self.connection_names[name] = str(value)
        elif _is_subclass(only, str) or hasattr(only, "__members__"):
            self.literals[name] = str(value)
        else:
            self.literals[name] = coerce(value, _TYPE_NAMES.get(only, "object"), name)  # type: ignore[arg-type]

    def connect(self, connections: Mapping[str, Connection]) -> None:
        super().connect(connections)
        for key in self.connection_names:
            found, wanted = self.literals[key], self._types[key][0]
            if _is_subclass(wanted, CustomStrongTypeConnection) and isinstance(found, CustomConnection):
                self.literals[key] = wanted(found.secrets, found.configs, name=found.name)
        if self._provider:
            if referenced := sorted(self._constructor.keys() & self.references.keys()):
                raise InvalidInputError(
                    f"input {referenced[0]!r} goes to a constructor, so must be a literal"
                )
            settings = {name: self.literals.pop(name) for name in self._constructor if name in self.literals}
            self._function = functools.partial(self._function, self._provider(**settings))

    def call(self, arguments: dict[str, Any]) -> Any:
        return self._function(**arguments)


def _is_subclass(value: Any, base: type) -> bool:
    return isinstance(value, type) and issubclass(value, base)


def _parameters(function: Callable[..., Any], *, method: bool) -> dict[str, inspect.Parameter]:
    parameters = list(inspect.signature(function).parameters.values())[method:]
    return {
        each.name: each for each in parameters if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)
    }


def _types(parameter: inspect.Parameter, function: Callable[..., Any]) -> tuple[Any, ...]:
    """Returns the types that a parameter accepts besides None, from its annotation or else its default."""
    annotation = parameter.annotation
    if annotation is parameter.empty:
        return (type(parameter.default),)
    if isinstance(annotation, str):
        # get_type_hints would lose every annotation if one of them named a type that is not imported.
        try:
            annotation = eval(annotation, inspect.unwrap(function).__globals__)
        except Exception:
            return (object,)
    if get_origin(annotation) is Annotated:
        annotation = get_args(annotation)[0]
    options = get_args(annotation) if get_origin(annotation) in (Union, UnionType) else (annotation,)
    return tuple(each for each in options if each is not NoneType)


def _installed_tool(name: str) -> tuple[Any, Callable[..., Any]]:
    owner = pkgutil.resolve_name(name.rpartition(".")[0])
    return owner if isinstance(owner, type) else None, getattr(owner, name.rpartition(".")[2])


@functools.cache
def _own_tool(path: str) -> tuple[Any, Callable[..., Any]]:
    # The file gets its own name in sys.modules, so that instances of its classes can be pickled for aggregation.
    module = ModuleType("__pf_main__" + re.sub(r"\W", "_", path))
    module.__file__ = str(Path(path).absolute())
    sys.modules[module.__name__] = module
    exec(compile(Path(path).read_bytes(), module.__file__, "exec"), vars(module))

    def own_tools(namespace: Any) -> list[Any]:
        functions = [each for each in vars(namespace).values() if callable(each)]
        marked = [each for each in functions if inspect.getattr_static(each, TOOL_MARK, False)]
        return list(dict.fromkeys(each for each in marked if each.__module__ == module.__name__))

    providers = [each for each in vars(module).values() if _is_subclass(each, ToolProvider)]
    found = [(None, function) for function in own_tools(module)]
    found += [(provider, method) for provider in providers for method in own_tools(provider)]
    if len(found) != 1:
        raise InvalidInputError(f"{path} must define exactly one @tool function, and defines {len(found)}")
    return found[0]
