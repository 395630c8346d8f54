"""`merge_records`, which also counts the rows that are for the same record."""

import logging
from contextlib import suppress
from typing import Any

import msgspec
from msgspec.structs import asdict

from evalog.formats.repeated_rows import GivenRows, RepeatedRows, describe_disagreements
from evalog.schemas.api.datasets import Version
from evalog.schemas.api.importing import RepeatedRow
from evalog.sdk.datasets.commits import Committer, EditOptions, merge_edits

logger = logging.getLogger(__name__)


class VersionFromRows(Version, kw_only=True):
    """The version that rows made, and what became of those that were for the same record as an earlier row."""

    rows: int
    # The rows that only repeat or add to the earlier ones, and the first few of them.
    merged: int
    merges: list[RepeatedRow]
    # The rows that give a field another value, and the first few of them.
    disagreeing: int
    disagreements: list[RepeatedRow]

    def __eq__(self, other: object) -> bool:
        """It equals the same version as the dataset's history gives it."""
        return isinstance(other, Version) and all(
            getattr(self, field) == getattr(other, field) for field in Version.__struct_fields__
        )

    def __ne__(self, other: object) -> bool:
        return not self == other


class _Identity(msgspec.Struct, gc=False):
    """A trace has neither of these. It never overwrites what another row says."""

    inputs: Any = None
    dataset_record_id: str | None = None


_identities = msgspec.json.Decoder(_Identity).decode_lines


def merge_rows(committer: Committer, records: Any, options: EditOptions) -> VersionFromRows:
    # The rows are kept as they are sent, since they may come from a generator.
    with GivenRows() as rows:

        def keep(encoded: list[bytes]) -> None:
            # The server refuses a row of the wrong shape, and says why.
            with suppress(msgspec.ValidationError):
                rows.add(_identities(b"\n".join(encoded)), encoded)

        version = committer.edit(merge_edits(records), keep, **options)
        counts = RepeatedRows(rows).counts
    if counts.disagreeing:
        found = describe_disagreements(counts.disagreeing, counts.disagreements)
        logger.warning(
            "%s\nThe rows were applied in order, so each later value replaced the earlier one.", found
        )
    return VersionFromRows(**asdict(version), **asdict(counts))
