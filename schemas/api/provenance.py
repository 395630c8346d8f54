"""Where a run's results came from: the code, the scorers and the models."""

from typing import Literal, Self

import msgspec

from evalog.schemas.settings.runs import ModelUsageV1, ProvenanceV1

MOST_MODELS = 50
# Who called the models. The first two are read from the run's traces, and the others are counted by flows' workers.
ModelCaller = Literal["app", "scorers", "flow", "flow_scorers"]


class Provenance(msgspec.Struct, kw_only=True):
    """What the process that made a run knew as it began. The server cannot check it."""

    # Of the repository that holds the app or the flow. None if there is none.
    git_commit: str | None = None
    git_branch: str | None = None
    # Whether that repository had changes that were not committed.
    git_dirty: bool | None = None
    # For each scorer, a hash of its code and settings.
    scorers: dict[str, str] = {}
    # How many records or rows the run was given, however often it repeats each.
    records: int | None = None
    python: str = ""
    evalog: str = ""

    def to_stored(self) -> ProvenanceV1:
        return ProvenanceV1(
            git_commit=self.git_commit,
            git_branch=self.git_branch,
            git_dirty=self.git_dirty,
            scorers=self.scorers,
            records=self.records,
            python=self.python,
            evalog=self.evalog,
        )

    @classmethod
    def from_stored(cls, stored: ProvenanceV1) -> Self:
        return cls(
            git_commit=stored.git_commit,
            git_branch=stored.git_branch,
            git_dirty=stored.git_dirty,
            scorers=stored.scorers,
            records=stored.records,
            python=stored.python,
            evalog=stored.evalog,
        )


class ModelUsage(msgspec.Struct, kw_only=True):
    """The models that were called. `cost` is in US dollars, and leaves out the `unpriced_calls`."""

    models: list[str] = []
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None
    unpriced_calls: int = 0

    def to_stored(self) -> ModelUsageV1:
        return ModelUsageV1(
            models=self.models,
            input_tokens=self.input_tokens,
            output_tokens=self.output_tokens,
            cost=self.cost,
            unpriced_calls=self.unpriced_calls,
        )

    @classmethod
    def from_stored(cls, stored: ModelUsageV1) -> Self:
        return cls(
            models=stored.models,
            input_tokens=stored.input_tokens,
            output_tokens=stored.output_tokens,
            cost=stored.cost,
            unpriced_calls=stored.unpriced_calls,
        )
