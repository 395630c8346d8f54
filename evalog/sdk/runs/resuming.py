"""Resumes a run with the flow files, the data and the options that it pinned."""

import tempfile
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from evalog.flows.loading.flow import Flow, load_flow, restore_flow
from evalog.flows.loading.snapshot import FlowSnapshot
from evalog.schemas.api.runs import FROM_RUN, FlowFiles, FlowUse, RunInfo
from evalog.schemas.errors import ConflictError, EvalogError, InvalidInputError
from evalog.sdk.client import current_client
from evalog.sdk.datasets.dataset import get_dataset
from evalog.sdk.runs import flow_runs
from evalog.sdk.runs.data import FILE_PREFIX, FROM_DATASET, IN_MEMORY
from evalog.sdk.runs.evaluate import evaluate
from evalog.sdk.runs.results import Run, get_run, reference_to

# Starts the name of each folder that a flow's pinned files are restored into.
TEMPORARY_PREFIX = "evalog-flow-"


def resume_run(run: Run | str, **options: Any) -> Run:
    """Makes a new run that keeps the completed lines of this one and runs the others.

    `options` are those of `run` or of `evaluate`, whichever made it. Rows from memory, environment variables,
    `scorers` and `predict_fn` are not stored, so pass them again.
    """
    earlier = get_run(reference_to(run))
    info, use = earlier.info, earlier.info.flow
    if use is None:
        return _resume_evaluation(earlier, options)
    if lacking := [
        name for name in use.environment_variables if name not in options.get("environment_variables", {})
    ]:
        raise InvalidInputError(
            f"the run had environment variables, which must be given again: {', '.join(lacking)}"
        )
    recorded: dict[str, Any] = {
        **{name: getattr(use, name) for name in ("column_mapping", "join_on", "connection", "model")},
        **{name: getattr(info, name) for name in ("name", "experiment")},
        **({} if options.get("data") is not None else _recorded_data(info)),
        "run": info.base_run_id,
        "split": _own_split(info),
    }
    merged: dict[str, Any] = {
        "connections": use.overrides | dict(options.get("connections") or {}),
        "tags": info.tags | dict(options.get("tags") or {}),
    }
    with ExitStack() as stack:
        recorded["flow"] = options.get("flow") or _pinned_flow(use, stack)
        return flow_runs.run(**recorded | options | merged, resume_from=earlier)


def _resume_evaluation(earlier: Run, options: dict[str, Any]) -> Run:
    info = earlier.info
    if not options.keys() & {"scorers", "predict_fn"}:
        raise InvalidInputError(
            f"{info.name!r} is not the run of a flow, so its code is not stored; "
            "resume it in Python with evalog.resume_run(run, scorers=…, predict_fn=…)"
        )
    recorded: dict[str, Any] = {"name": info.name, "experiment": info.experiment}
    if info.data == FROM_RUN and info.base_run_id:
        recorded["data"] = get_run(info.base_run_id)
    else:
        recorded |= {"split": info.split, "trials": info.trials}
        recorded |= {} if options.get("data") is not None else _recorded_data(info)
    recorded |= options
    recorded["tags"] = info.tags | dict(options.get("tags") or {})
    return evaluate(**recorded, resume_from=earlier)


def _own_split(info: RunInfo) -> str | None:
    """An evaluation that chose no split shows that of its base run, which its own data may not have."""
    inherited = info.split and info.base_run_id and get_run(info.base_run_id).info.split == info.split
    return None if inherited else info.split


def _recorded_data(info: RunInfo) -> dict[str, Any]:
    if info.data == IN_MEMORY:
        raise InvalidInputError("the run's rows came from memory, so pass them again as data")
    if info.data == FROM_DATASET and info.dataset:
        return {
            "data": get_dataset(info.dataset.dataset_id, info.dataset.version),
            "filter": info.dataset.filter,
        }
    return {"data": info.data and Path(info.data.removeprefix(FILE_PREFIX))}


def _pinned_flow(use: FlowUse, stack: ExitStack) -> Flow:
    """Loads the flow from its original folder if that is unchanged, and otherwise from the pinned files.

    The folder is preferred because only it has the .env files and the files that were too large to keep.
    """
    # Another process's temporary copy may vanish at any moment.
    if not any(part.startswith(TEMPORARY_PREFIX) for part in Path(use.path).parts):
        with suppress(EvalogError):
            if (flow := load_flow(Path(use.path), use.variant)).snapshot().digest == use.digest:
                return flow
    pinned = current_client().get(f"/flow-snapshots/{use.digest}", FlowFiles)
    if pinned.omitted:
        raise ConflictError(
            f"{use.path} has changed, and the run did not keep its {', '.join(pinned.omitted)}"
        )
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix=TEMPORARY_PREFIX)))
    return replace(restore_flow(FlowSnapshot(pinned.files), folder, use.variant), name=use.name)
