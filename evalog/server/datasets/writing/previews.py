"""Bounding the records that a preview shows."""

from evalog.projections.datasets.revisions import PAGE_CHARACTERS
from evalog.schemas.values import dumps


class PreviewRoom:
    """The room that is left in one preview's reply."""

    def __init__(self) -> None:
        self._left = PAGE_CHARACTERS

    def takes(self, value: object) -> bool:
        """Makes room for the value if it fits."""
        if fits := (size := len(dumps(value))) <= self._left:
            self._left -= size
        return fits
