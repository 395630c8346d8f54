"""The catalog's contents. Each feature keeps its own section of it, and decides its own events."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Any, ClassVar, TypeVar, cast

from evalog.schemas.errors import IntegrityError
from evalog.schemas.events.base import Event
from evalog.schemas.events.catalog import CatalogEvent

# A function that applies an accepted event. Deciding and applying are separate steps, so that an event can be
# tried out before it is appended.
Effect = Callable[[], object]


def no_effect() -> None:
    """The effect of an event that is accepted but changes nothing, such as a client's retry."""


class Section(ABC):
    """One feature's share of the catalog.

    Other threads read a section while events are applied to it. So replace an entry as a whole rather than
    changing it, and copy a dict's values into a list before looping over them.
    """

    # The types of event that this section decides.
    events: ClassVar[tuple[type[CatalogEvent], ...]]

    def __init__(self, catalog: "CatalogState") -> None:
        self.catalog = catalog

    @abstractmethod
    def decide(self, event: Any) -> Effect:
        """Returns what the event would do now, without doing it.

        To reject the event, raise AlreadyExistsError, ConflictError or NotFoundError. Every process decides
        each event again whenever it starts, so the decision may depend on the catalog alone, never on a clock.
        """


SectionType = TypeVar("SectionType", bound=Section)


class CatalogState:
    """All the sections. Look one up by its class, as in `state[AlertCatalog]`."""

    def __init__(self, section_types: Iterable[type[Section]]) -> None:
        self._sections = {section_type: section_type(self) for section_type in section_types}
        self._deciders: dict[type[Event], Section] = {
            event_type: section for section in self._sections.values() for event_type in section.events
        }

    def __getitem__(self, section_type: type[SectionType]) -> SectionType:
        return cast(SectionType, self._sections[section_type])

    def decide(self, event: Event) -> Effect:
        if (section := self._deciders.get(type(event))) is None:
            raise IntegrityError(f"a {type(event).__name__} event does not belong in the catalog")
        return section.decide(event)
