"""`run`: a flow over data or over another run, in worker processes, recorded as a run."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from evalog.evaluation.batch.flow_run import FlowRun
from evalog.evaluation.batch.plan import RunPlan
from evalog.flows.loading.flow import GALLERY_PREFIX, Flow
from evalog.schemas.api.runs import FlowFiles, FlowUse
from evalog.schemas.errors import ConflictError, InvalidInputError, NotFoundError
from evalog.schemas.lines import LineResult
from evalog.sdk.client import current_client
from evalog.sdk.runs.earlier_runs import ended_run, finished_lines
from evalog.sdk.runs.provenance import find_provenance
from evalog.sdk.runs.recorder import RunRecorder, new_run
from evalog.sdk.runs.results import Run
from evalog.sdk.runs.submissions import FlowSource, Submission
from evalog.tracing.run_scope import working_for

OnStart = Callable[[str], object]


def run(
    flow: FlowSource,
    data: Any = None,
    *,
    run: Run | str | None = None,
    evaluations: FlowSource | Mapping[str, Any] | Iterable[FlowSource | Mapping[str, Any]] = (),
    resume_from: Run | str | None = None,
    on_start: OnStart | None = None,
    **options: Any,
) -> Run:
    """Runs a flow on each row of `data`, on each line of the base `run`, or on both joined.

    `options` are column_mapping, variant, filter, split, join_on, name, experiment, tags, connection, model,
    connections, environment_variables, concurrency, workers and timeout.

    Each of `evaluations` is a flow, or a dict of a flow and its options. They evaluate this run once it has
    completed, and `Run.evaluations()` returns their runs. The completed lines of `resume_from` are kept.
    `on_start` is called with the id of the run once every check has passed, before its first line.
    """
    submission = Submission.of(flow=flow, data=data, **options)
    several: Iterable[Any] = (
        [evaluations] if isinstance(evaluations, str | Path | Flow | Mapping) else evaluations
    )
    later = [_evaluation(each, submission) for each in several]
    ended = _execute(
        submission, base=ended_run(run), earlier=ended_run(resume_from), later=later, on_start=on_start
    )
    for each in later if ended.status == "completed" else ():
        _execute(each, base=ended)
    return ended


def run_evaluations(
    base: Run | str, evaluations: Sequence[Submission], on_start: OnStart | None = None
) -> list[Run]:
    """Evaluates a run that has ended with each flow in turn, having checked them all."""
    ended = ended_run(base)
    assert ended
    for each in evaluations:
        _check_evaluation(each, ended.iter_lines())
    return [_execute(each, base=ended, on_start=on_start) for each in evaluations]


def _evaluation(given: FlowSource | Mapping[str, Any], base: Submission) -> Submission:
    own = Submission.of(**given) if isinstance(given, Mapping) else Submission(given)
    return replace(
        own,
        # The data is read twice: once to check the evaluation, and once to run it.
        data=list(own.data) if isinstance(own.data, Iterator) else own.data,
        tags={**(base.tags or {}), **(own.tags or {})},
        connections={**base.given_connections, **own.connections},
    )


def _rehearsed(flow: Flow, plan: RunPlan) -> Iterator[LineResult]:
    """Yields the lines that the plan would give, with empty outputs, to check an evaluation's mapping against."""
    outputs = dict.fromkeys(flow.graph.outputs)
    for line in plan:
        yield LineResult(
            line.number,
            "completed",
            record_id=line.record_id,
            inputs=line.inputs,
            outputs=outputs,
            data=line.data,
        )


def _execute(
    submission: Submission,
    *,
    base: Run | None,
    earlier: Run | None = None,
    later: Sequence[Submission] = (),
    on_start: OnStart | None = None,
) -> Run:
    """Makes one run. It resumes `earlier`, and first checks the evaluations in `later` without running them."""
    flow = submission.loaded
    snapshot = flow.snapshot()
    plan, source = submission.plan(base.iter_lines() if base else None)
    use = submission.describe(plan, snapshot.digest)
    if earlier:
        _check_resumable(earlier, use)
    for each in later:
        _check_evaluation(each, _rehearsed(flow, plan))
    new = new_run(
        submission.name or flow.name,
        submission.tags,
        experiment=submission.experiment,
        dataset=source.dataset,
        data=source.origin,
        split=submission.split,
        flow=use,
        provenance=find_provenance(
            None if flow.name.startswith(GALLERY_PREFIX) else flow.folder, plan.records
        ),
        flow_files=FlowFiles(files=snapshot.files, omitted=snapshot.omitted),
        base_run_id=base and base.id,
        resumed_from=earlier and earlier.id,
        planned_lines=len(plan),
        warnings=plan.warnings,
        directions=flow.directions,
    )
    with working_for(new.run_id or ""), submission.pool() as pool:
        flow_run = FlowRun(
            pool, plan, finished=finished_lines(earlier), on_spans=lambda spans: recorder.add_spans(spans)
        )
        recorder = RunRecorder(current_client(), new)
        if on_start:
            on_start(recorder.run_id)
        return recorder.record(flow_run)


def _check_evaluation(evaluation: Submission, base: Iterable[LineResult]) -> None:
    """Checks an evaluation's mapping, code and connections, so that a fault shows before anything is paid for."""
    try:
        evaluation.plan(base)
        with evaluation.pool(concurrency=1):
            pass
    except (InvalidInputError, NotFoundError) as error:
        raise type(error)(f"the evaluation {evaluation.loaded.name}: {error}") from None


def _check_resumable(earlier: Run, use: FlowUse) -> None:
    before = earlier.info.flow
    for setting in ("digest", "variant", "connection", "model", "overrides"):
        if before is None or getattr(before, setting) != getattr(use, setting):
            what = "files" if setting == "digest" else setting
            raise ConflictError(
                f"the run {earlier.name!r} had other flow {what}, so its lines cannot be kept"
            )
