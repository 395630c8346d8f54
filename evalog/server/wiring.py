"""Building services and reactors from the types that their constructors ask for.

A class asks for what it needs and nothing more, such as `Catalog` or `Processors`. One that asks for the `Caller`
or the caller's `Rights`, itself or through another class, is built anew for each request. Any other is built once.
"""

import threading
from collections.abc import Mapping
from functools import cache
from typing import Any, TypeVar, cast, get_type_hints

from evalog.server.access.caller import Caller
from evalog.server.access.rights import Rights

Wanted = TypeVar("Wanted")


class Service:
    """Marks a class that a route's handler may ask for, by giving a parameter that type."""


@cache
def _needs(wanted: type) -> list[type]:
    hints = get_type_hints(wanted.__init__)  # type: ignore[misc]
    return [hint for name, hint in hints.items() if name != "return"]


class Wiring:
    """`given` holds the objects that are made elsewhere, by the type under which they are asked for."""

    def __init__(self, given: Mapping[type, object]) -> None:
        self._shared = dict(given)
        self._per_caller: set[type] = {Caller, Rights}
        self._lock = threading.RLock()

    def get(self, wanted: type[Wanted], caller: Caller | None = None) -> Wanted:
        """An instance of the class. One that acts for a caller reads and writes only what this caller may."""
        return cast(Wanted, self._get(wanted, {Caller: caller, Rights: caller.rights} if caller else {}))

    def _get(self, wanted: type, callers_own: dict[type, Any]) -> Any:
        if wanted in self._shared:
            return self._shared[wanted]
        if wanted in callers_own:
            return callers_own[wanted]
        if wanted in self._per_caller:
            if not callers_own:
                raise TypeError(f"{wanted.__name__} exists only for a caller, and there is none here")
            callers_own[wanted] = wanted(*(self._get(each, callers_own) for each in _needs(wanted)))
            return callers_own[wanted]
        # This is the first time that the class is asked for, so it is not yet known which kind it is.
        with self._lock:
            needed = [self._get(each, callers_own) for each in _needs(wanted)]
            if self._per_caller.intersection(_needs(wanted)):
                self._per_caller.add(wanted)
            elif wanted not in self._shared:
                self._shared[wanted] = wanted(*needed)
        return self._get(wanted, callers_own)
