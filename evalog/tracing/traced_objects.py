"""What `@trace` returns for a callable that is not a function, such as a bound method or an object with `__call__`."""

import sys
from collections.abc import Callable
from typing import Any


class TracedObject:
    """Has the target's attributes and type, and binds to an instance only if the target would.

    Its own state is in a slot with a name that no target has, since every other name is the target's.
    """

    __slots__ = ("__weakref__", "_evalog_parts")

    def __init__(self, target: Any, traced: Callable[..., Any], trace: Callable[[Any], Any]) -> None:
        """`traced` calls the target in a span, and `trace` decorates another callable in the same way."""
        object.__setattr__(self, "_evalog_parts", (target, traced, trace))

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._evalog_parts[1](*args, **kwargs)

    def __getattribute__(self, name: str) -> Any:
        parts = object.__getattribute__(self, "_evalog_parts")
        if name == "__wrapped__":
            return parts[0]
        if name == "__call__":  # Web frameworks look at it to learn whether an object is async.
            return parts[2](parts[0].__call__)
        if name in ("_evalog_parts", "__reduce_ex__", "__mro_entries__"):
            return object.__getattribute__(self, name)
        return getattr(parts[0], name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._evalog_parts[0], name, value)

    def __delattr__(self, name: str) -> None:
        delattr(self._evalog_parts[0], name)

    def __repr__(self) -> str:
        return repr(self._evalog_parts[0])

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        target, _, trace = self._evalog_parts
        # Such a target is a `partialmethod` or a `singledispatchmethod`, which makes a callable for each instance.
        return self if callable(target) else trace(target.__get__(instance, owner))

    def __reduce_ex__(self, protocol: Any) -> Any:
        target, _, trace = self._evalog_parts
        name = getattr(target, "__qualname__", "")
        is_global = getattr(sys.modules.get(getattr(target, "__module__", "")), name, None) is self
        return name if is_global else (trace, (target,))

    # These three are for a target that is a class.
    def __instancecheck__(self, instance: Any) -> bool:
        return isinstance(instance, self._evalog_parts[0])

    def __subclasscheck__(self, subclass: type) -> bool:
        return issubclass(subclass, self._evalog_parts[0])

    def __mro_entries__(self, bases: Any) -> tuple[type]:
        return (self._evalog_parts[0],)
