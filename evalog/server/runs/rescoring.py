"""Tells a user how to get a baseline that was scored as their run was."""

import shlex
from collections.abc import Iterator

from evalog.schemas.api.runs import FlowUse, RunInfo
from evalog.schemas.values import dumps


def how_to_score_alike(baseline: RunInfo, run: RunInfo, base: RunInfo | None) -> str:
    """`base` is the run that `run` evaluated, if there is one."""
    answers = baseline.base_run_id or baseline.run_id
    if not run.flow:
        call = f"evalog.evaluate(data=evalog.get_run({answers!r}), scorers=[…])"
    elif base:
        call = shlex.join(["evalog", "run", "create", "--run", answers, *_options(run, run.flow, base)])
    else:
        return "evaluate this run with the baseline's flow, and gate that evaluation"
    return f"score the baseline again with `{call}`, and use that run as the baseline"


def _options(run: RunInfo, flow: FlowUse, base: RunInfo) -> Iterator[str]:
    """Leaving out the variant, the model or the mapping would make yet another scorer."""
    data = f"{run.dataset.name}@{run.dataset.version}" if run.dataset else run.data
    has_own_data = run.dataset != base.dataset if run.dataset else run.data not in (None, base.data)
    options = {
        "--flow": flow.name if flow.name.startswith("gallery/") else flow.path or "FOLDER",
        "--data": data.removeprefix("file:") if data and has_own_data else None,
        "--variant": flow.variant,
        "--connection": flow.connection,
        "--model": flow.model,
    }
    for flag, value in options.items():
        if value:
            yield from (flag, value)
    for column in flow.join_on:
        yield from ("--join-on", column)
    if flow.column_mapping:
        yield "--column-mapping"
    for name, source in flow.column_mapping.items():
        yield f"{name}={source if isinstance(source, str) else dumps(source)}"
