"""For how many days traces are kept."""

from evalog.schemas.events.catalog import RetentionSet
from evalog.streams.catalog.state import Effect, Section


class RetentionCatalog(Section):
    events = (RetentionSet,)

    days = 30

    def decide(self, event: RetentionSet) -> Effect:
        return lambda: setattr(self, "days", event.days)
