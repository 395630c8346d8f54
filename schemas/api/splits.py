"""Assigning and counting the splits of a dataset."""

from typing import Annotated

import msgspec
from msgspec import Meta

from evalog.schemas.api.datasets import CommitOptions
from evalog.schemas.splits import SESSION_TAG

BY_CONVERSATION = f"tags.{SESSION_TAG}"


class AssignSplits(CommitOptions, kw_only=True):
    """Sets `tags.split` on every record that has none, as one version."""

    shares: Annotated[dict[str, float], Meta(description='Such as {"train": 0.8, "test": 0.2}.')]
    group_by: Annotated[
        str, Meta(description="Records with the same value in this field get the same split.")
    ] = BY_CONVERSATION


class SplitCounts(msgspec.Struct, kw_only=True):
    """How the records of one version are split."""

    version: int
    records: Annotated[
        dict[str, int], Meta(description="The number of records in each split, largest first.")
    ]
    unassigned: Annotated[int, Meta(description="The number of records that have no split.")]
    divided_groups: Annotated[
        int,
        Meta(
            description="The number of conversations, or other groups, that have records in several splits."
        ),
    ]
