"""A run's provenance in words, and the scorers in which two runs differ."""

from collections.abc import Iterable, Iterator

from evalog.schemas.api.provenance import ModelCaller, ModelUsage
from evalog.schemas.api.runs import RunInfo

_CALLERS: dict[ModelCaller, str] = {
    "app": "app's models",
    "flow": "flow's models",
    "scorers": "scorers' models",
    "flow_scorers": "judges' models",
}
# The settings by which a flow that evaluates a run is the same scorer. Its connection may differ between machines.
_FLOW_SETTINGS = {
    "digest": "files",
    "variant": "variant",
    "model": "model",
    "column_mapping": "column mapping",
}


def data_of(run: RunInfo) -> str | None:
    """Says what the run read, and how much of it, such as "golden@7, 30 of its 77 records, where tags.hard = true"."""
    if not (use := run.dataset):
        return run.data
    parts = [
        f"{use.name}@{'?' if use.version is None else use.version}{'' if use.verified else ' (unverified)'}"
    ]
    used = run.provenance.records if run.provenance else None
    if used is not None and run.dataset_state:
        is_partial = run.counts.total < (run.planned_lines or 0)
        parts.append(
            f"{used} of its {run.dataset_state.records} records{' (not all run)' if is_partial else ''}"
        )
    if run.split:
        parts.append(f"split {run.split}")
    if use.filter:
        parts.append(f"where {use.filter}")
    return ", ".join(parts)


def code_of(run: RunInfo) -> str | None:
    if not (run.provenance and run.provenance.git_commit):
        return None
    branch = f" on {run.provenance.git_branch}" if run.provenance.git_branch else ""
    return f"{run.provenance.git_commit}{branch}{', with uncommitted changes' if run.provenance.git_dirty else ''}"


def short_commit(run: RunInfo) -> str | None:
    known = run.provenance
    return (
        f"{known.git_commit[:8]}{' (dirty)' if known.git_dirty else ''}"
        if known and known.git_commit
        else None
    )


def _usage_of(usage: ModelUsage) -> str:
    parts = [", ".join(usage.models) or "not named", f"{usage.input_tokens + usage.output_tokens} tokens"]
    if usage.cost is not None:
        parts.append(f"${usage.cost:.4g}")
    if usage.unpriced_calls:
        parts.append(f"calls with no price: {usage.unpriced_calls}")
    return "; ".join(parts)


def provenance_of(run: RunInfo) -> dict[str, str]:
    """The facts to show wherever a run is shown, by their labels. One that the run lacks is left out."""
    known = run.provenance
    facts = {
        "data": data_of(run),
        "trials": f"{run.trials} of each record" if run.trials > 1 else None,
        "git commit": code_of(run),
        "scorers": known and ", ".join(f"{name} ({code})" for name, code in known.scorers.items()),
        **{_CALLERS[caller]: _usage_of(usage) for caller, usage in run.usage.items()},
        "made with": known and f"evalog {known.evalog}, Python {known.python}",
        "seal": run.seal or f"none, since {run.no_seal_because}",
    }
    return {label: text for label, text in facts.items() if isinstance(text, str) and text}


def scorers_are_known(run: RunInfo) -> bool:
    return run.flow is not None or (run.provenance is not None and bool(run.provenance.scorers))


def scorer_differences(baseline: RunInfo, run: RunInfo, scores: Iterable[str] = ()) -> list[str]:
    """Says how the scorers that both runs have differ, which makes their scores incomparable.

    If each of `scores` is the name of a scorer, only those scorers are looked at.
    """
    return [
        *_changed_functions(baseline, run, set(scores)),
        *_changed_flow(baseline, run),
        *_changed_models(baseline, run),
    ]


def _changed_functions(baseline: RunInfo, run: RunInfo, scores: set[str]) -> Iterator[str]:
    if not (baseline.provenance and run.provenance):
        return
    old, new = baseline.provenance, run.provenance
    wanted = scores if scores and scores <= new.scorers.keys() else new.scorers.keys()
    same_python = old.python.split(".")[:2] == new.python.split(".")[:2]
    cause = (
        "" if same_python else f", perhaps only because Python {old.python} compiled it and not {new.python}"
    )
    for name, code in new.scorers.items():
        if name in wanted and old.scorers.get(name, code) != code:
            yield f"the scorer {name!r} has other code or settings than in the baseline{cause}"


def _changed_flow(baseline: RunInfo, run: RunInfo) -> Iterator[str]:
    """A flow that evaluates no run is the app, which is meant to differ."""
    old, new = (each.flow if each.base_run_id else None for each in (baseline, run))
    if old and new:
        if changed := [
            label for name, label in _FLOW_SETTINGS.items() if getattr(old, name) != getattr(new, name)
        ]:
            yield f"the evaluating flow {new.name!r} differs from the baseline's in its {' and '.join(changed)}"
    elif (old or new) and scorers_are_known(baseline) and scorers_are_known(run):
        yield "one run was scored by an evaluating flow, and the other was not"


def _changed_models(baseline: RunInfo, run: RunInfo) -> Iterator[str]:
    old, new = map(_judges, (baseline, run))
    # A run with fewer scorers, or with fewer lines, may have called fewer models.
    if not (old <= new or new <= old):
        yield f"the scorers called {', '.join(sorted(new))}, and the baseline's called {', '.join(sorted(old))}"


def _judges(run: RunInfo) -> set[str]:
    callers = {"scorers", "flow_scorers", *(("app", "flow") if run.flow and run.base_run_id else ())}
    return {model for caller, usage in run.usage.items() if caller in callers for model in usage.models}
