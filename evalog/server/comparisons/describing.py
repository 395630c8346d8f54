"""Describing each run of a comparison: what it read, what it spent, and why to doubt its scores."""

from collections import Counter
from collections.abc import Iterator, Sequence

from evalog.projections.runs.answers import Side
from evalog.schemas.api.comparison_reports import ComparedRun, Latency
from evalog.schemas.api.provenance import ModelUsage
from evalog.schemas.api.run_facts import data_of, scorer_differences, short_commit

_APP_CALLERS = ("app", "flow")


def labels_of(sides: Sequence[Side]) -> list[str]:
    names = {side.answered.info.run_id: side.answered.info.name for side in sides}
    uses = Counter(names.values())
    apps = (side.answered.info for side in sides)
    return [app.name if uses[app.name] == 1 else f"{app.name} ({app.run_id[:8]})" for app in apps]


def described(side: Side, label: str, url: str, latency: Latency | None) -> ComparedRun:
    scored, app = side.scored.info, side.answered.info
    # Whatever an evaluation calls, it calls in order to score.
    scorers = [
        usage for caller, usage in scored.usage.items() if side.is_evaluation or caller not in _APP_CALLERS
    ]
    return ComparedRun(
        run_id=scored.run_id,
        label=label,
        url=url,
        evaluation=scored.name if side.is_evaluation else None,
        app_run_id=app.run_id,
        counts=app.counts,
        data=data_of(app),
        git_commit=short_commit(app),
        usage=_total([usage for caller, usage in app.usage.items() if caller in _APP_CALLERS]),
        scorer_usage=_total(scorers),
        latency=latency,
    )


def _total(parts: Sequence[ModelUsage]) -> ModelUsage | None:
    if not parts:
        return None
    costs = [each.cost for each in parts if each.cost is not None]
    return ModelUsage(
        models=sorted({model for each in parts for model in each.models}),
        input_tokens=sum(each.input_tokens for each in parts),
        output_tokens=sum(each.output_tokens for each in parts),
        cost=sum(costs) if costs else None,
        unpriced_calls=sum(each.unpriced_calls for each in parts),
    )


def warnings_about(baseline: Side, candidate: Side, labels: Sequence[str]) -> Iterator[str]:
    if baseline.scored.info.run_id == candidate.scored.info.run_id:
        yield f"{labels[0]} is compared with itself"
    # Of a resumed run's usage, only the app's includes the earlier attempts.
    callers = {caller for run in (*baseline.runs, *candidate.runs) for caller in run.info.usage}
    for side, label in zip((baseline, candidate), labels, strict=True):
        if callers - {"app"} and any(run.info.resumed_from for run in side.runs):
            yield f"{label} was resumed, so what its flow and scorers spent leaves out the lines that it kept"
        for run in side.runs:
            if run.info.status != "completed":
                what = label if run is side.answered else f"the evaluation of {label}"
                yield f"{what} is {run.info.status}, so only the lines that it finished are compared"
    for difference in scorer_differences(baseline.scored.info, candidate.scored.info):
        yield f"in {labels[1]}, {difference}; score both runs with one version"


def scorer_changed(baseline: Side, candidate: Side, score: str) -> bool:
    """If so, a difference in the score says nothing about the app."""
    return bool(scorer_differences(baseline.scored.info, candidate.scored.info, [score]))
