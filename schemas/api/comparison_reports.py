"""A comparison with all that the SDK, the command and the web app show beside its scores."""

import msgspec

from evalog.schemas.api.comparisons import Comparison
from evalog.schemas.api.provenance import ModelUsage
from evalog.schemas.lines import LineCounts

MAX_CANDIDATES = 10


class Latency(msgspec.Struct, kw_only=True):
    """How long the app took, without its scorers, on the `lines` for which that is known."""

    median_ms: float
    p95_ms: float
    lines: int


class ComparedRun(msgspec.Struct, kw_only=True):
    """One side of a comparison. For an evaluation, the figures but `scorer_usage` are of the run evaluated."""

    run_id: str
    # Its name, with the start of its id if another compared run has that name too.
    label: str
    url: str
    # The name of the evaluation that gave the scores, if one did.
    evaluation: str | None
    app_run_id: str
    counts: LineCounts
    data: str | None
    git_commit: str | None
    # None if the run recorded no call to a model.
    usage: ModelUsage | None
    scorer_usage: ModelUsage | None
    latency: Latency | None


class SharedEvaluator(msgspec.Struct):
    """An evaluator of the compared runs. Unless there is a `problem`, they can be compared by its scores."""

    name: str
    problem: str | None = None


class ComparisonReport(Comparison, kw_only=True):
    baseline: ComparedRun
    candidate: ComparedRun
    # What was asked for.
    lower: list[str]
    higher: list[str]
    by: str | None
    # What to know before trusting the scores.
    warnings: list[str]
    evaluators: list[SharedEvaluator]
    # The page in the web app. The server gives paths, and the SDK makes them whole.
    url: str
