"""What each part of the catalog gives for an event that it accepts."""

from collections.abc import Callable

# Deciding changes nothing, so an event can be tried before it is appended. Calling this applies it.
Effect = Callable[[], object]
