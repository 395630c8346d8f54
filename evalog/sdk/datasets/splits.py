"""The result of assigning splits."""

import logging
from collections.abc import Iterable

from msgspec.structs import asdict

from evalog.schemas.api.datasets import Version
from evalog.schemas.api.splits import SplitCounts

logger = logging.getLogger(__name__)


class VersionWithSplits(Version, kw_only=True):
    """The version that assigning splits made. `updated` counts the records that got a split."""

    splits: SplitCounts


def with_splits(version: Version, counts: SplitCounts, asked_for: Iterable[str]) -> VersionWithSplits:
    """Also logs what would make an evaluation on these splits misleading."""
    for name in asked_for:
        if not counts.records.setdefault(name, 0):
            logger.warning("the split %r has no records yet", name)
    if counts.divided_groups:
        logger.warning(
            "%d conversations or groups were in more than one split already, and still are",
            counts.divided_groups,
        )
    return VersionWithSplits(**asdict(version), splits=counts)
