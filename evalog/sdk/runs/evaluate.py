"""`evaluate`: an app and its scorers over a dataset version, recorded as a run."""

import inspect
import sys
from collections.abc import Callable, Coroutine, Iterable, Mapping
from contextlib import ExitStack
from typing import Any, ParamSpec

from evalog.evaluation.scorers.base import Row, Scorer
from evalog.evaluation.scorers.flows import FlowScorer, default_scorers
from evalog.evaluation.scorers.scorer_run import ScorerRun, as_scorers
from evalog.evaluation.scorers.tasks import resumed
from evalog.models.connections import Connection
from evalog.schemas.api.runs import NewRun, RunInfo
from evalog.schemas.errors import ConflictError, InvalidInputError
from evalog.schemas.sequences import listed
from evalog.sdk.administration.connections import connection_lookup
from evalog.sdk.client import current_client
from evalog.sdk.runs.earlier_runs import ended_run, finished_lines
from evalog.sdk.runs.provenance import find_provenance, folder_of
from evalog.sdk.runs.recorder import RunRecorder, new_run
from evalog.sdk.runs.results import Run
from evalog.sdk.runs.rows import DataRows, RunRows, with_traces
from evalog.user_code.awaiting import on_callers_loop
from evalog.user_code.limits import check_limits

_Arguments = ParamSpec("_Arguments")


def evaluate(
    data: Any,
    scorers: Iterable[Scorer | Callable[..., Any] | str] | None = None,
    predict_fn: Callable[..., Any] | None = None,
    filter: str | None = None,
    *,
    split: str | None = None,
    trials: int = 1,
    resume_from: Run | str | None = None,
    name: str | None = None,
    experiment: str | None = None,
    tags: Mapping[str, Any] | None = None,
    connection: str | None = None,
    model: str | None = None,
    connections: Mapping[str, Connection] | None = None,
    concurrency: int = 10,
    timeout: float = 600.0,
    tracer_provider: object | None = None,
) -> Run:
    """Scores what `predict_fn(**inputs)` answers for each record or, without it, the stored outputs.

    `split` keeps the records with that value in their tag `split`, and `trials` repeats each record.
    If `data` is a run, its outputs are scored again. The calls that `resume_from` finished are not repeated.
    `scorers` default to the gallery's for the data's expectations. `connection` and `model` serve the judges
    that are given by name. Pass `tracer_provider` if the app traces through one that is not the global one.
    """
    check_limits(concurrency=concurrency, timeout=timeout, trials=trials)
    earlier = ended_run(resume_from)
    rows: DataRows | RunRows
    if isinstance(data, Run) and (base := ended_run(data)):
        given = {
            "predict_fn": predict_fn,
            "filter": filter,
            "split": split,
            "trials": None if trials == 1 else trials,
        }
        if unusable := [option for option, value in given.items() if value is not None]:
            raise InvalidInputError(
                f"a run is scored again with the lines that it has, so it takes no {unusable[0]}"
            )
        rows = RunRows(base)
    else:
        rows = DataRows(data, filter=filter, split=split, trials=int(trials))
        if predict_fn is not None:
            _check_app(predict_fn, rows)
            rows.setup["app"] = str(getattr(predict_fn, "__name__", type(predict_fn).__name__))
    chosen = _chosen(scorers, rows.expectations, connection=connection, model=model)
    names, reads_traces = [each.name for each in chosen], any(each.reads_trace for each in chosen)
    new = new_run(
        name or _name_of(predict_fn),
        tags,
        experiment=experiment,
        trials=rows.trials,
        scorers=names,
        provenance=find_provenance(folder_of(predict_fn), rows.records, chosen),
        resumed_from=earlier and earlier.id,
        **rows.setup,
    )
    tasks = rows.tasks(names)
    if earlier:
        new.warnings += _check_resumable(earlier.info, new)
        tasks = resumed(tasks, finished_lines(earlier), predicts=predict_fn is not None)
    if reads_traces and (earlier or predict_fn is None):
        tasks = with_traces(tasks, predicts=predict_fn is not None)
    with ExitStack() as stack:
        recorder, app = RunRecorder(current_client(), new), None
        # OpenTelemetry is slow to import, and scoring stored outputs needs it only if the process makes spans.
        if predict_fn is not None or "opentelemetry.sdk.trace" in sys.modules:
            from evalog.tracing.span_collection import collecting_spans

            stack.enter_context(collecting_spans(tracer_provider))
        if predict_fn is not None:
            from evalog.sdk.runs.traced_app import TracedApp

            app = TracedApp(predict_fn, recorder, summarized=reads_traces)
        lookup = connection_lookup(connections)
        scorer_run = ScorerRun(
            tasks,
            chosen,
            app,
            connections=lookup,
            concurrency=concurrency,
            timeout=timeout,
            trials=rows.trials,
        )
        return on_callers_loop(lambda: recorder.record(scorer_run))


def _awaitable(function: Callable[_Arguments, Run]) -> Callable[_Arguments, Coroutine[Any, Any, Run]]:
    async def evaluate_async(*arguments: _Arguments.args, **options: _Arguments.kwargs) -> Run:
        """Does what `evaluate` does, with the same arguments, and does not block the caller's event loop.

        An `async` app or scorer runs on that loop, and any other in a thread. Cancelling the task cancels the run.
        """
        from evalog.user_code.callers_loop import CallersLoop

        return await CallersLoop(lambda: function(*arguments, **options), blocks=False).wait()

    vars(evaluate_async)["__signature__"] = inspect.signature(function)
    return evaluate_async


evaluate_async = _awaitable(evaluate)


def _name_of(app: Any) -> str:
    name = str(getattr(app, "__name__", ""))
    return name if name.isidentifier() else "evaluation"


def _chosen(
    scorers: Any, expectations: set[str], *, connection: str | None, model: str | None
) -> list[Scorer]:
    if scorers is None:
        return default_scorers(expectations, connection=connection, model=model)
    return as_scorers(
        FlowScorer(each, connection=connection, model=model) if isinstance(each, str) else each
        for each in listed(scorers)
    )


def _check_app(app: Any, rows: Iterable[Row]) -> None:
    """Refuses an app whose parameters fit no row's inputs. If they fit some rows, only the others fail."""
    if not callable(app):
        raise InvalidInputError(f"predict_fn must be a function, not a {type(app).__name__}")
    try:
        signature = inspect.signature(app, follow_wrapped=False)
    except ValueError:
        return
    for row in rows:
        try:
            signature.bind(**row.inputs)
            return
        except TypeError:
            continue
    keys = ", ".join(next(iter(rows)).inputs) or "none"
    raise InvalidInputError(
        f"predict_fn{signature} is called with a record's inputs by name, which are: {keys}"
    )


def _check_resumable(earlier: RunInfo, new: NewRun) -> list[str]:
    """Refuses to keep lines that were scored in another way. Returns warnings if the app may have changed."""
    before, now = earlier.provenance, new.provenance
    if earlier.flow or not (before and now):
        raise ConflictError(
            f"{earlier.name!r} is not a run of this release's `evaluate`, so it cannot resume it"
        )
    difference = None
    if before.scorers.keys() != now.scorers.keys():
        difference = f"had the scorers {', '.join(before.scorers) or 'none'}"
    elif changed := [name for name, code in now.scorers.items() if before.scorers[name] != code]:
        difference = f"had other code or settings in the scorer {changed[0]!r}"
    if difference:
        raise ConflictError(
            f"the run {earlier.name!r} {difference}, so its scores cannot be kept; "
            "evalog.evaluate(data=run, scorers=…) scores its outputs again"
        )
    if earlier.base_run_id != new.base_run_id:
        raise ConflictError(f"the run {earlier.name!r} had other data, so its lines cannot be kept")
    if (earlier.app is None) != (new.app is None):
        called = f"called {earlier.app}, so pass it as predict_fn" if earlier.app else "had no predict_fn"
        raise ConflictError(f"the run {earlier.name!r} {called}")
    if earlier.trials != new.trials:
        raise ConflictError(
            f"the run {earlier.name!r} had trials={earlier.trials}, so its resume needs that too"
        )
    if earlier.app != new.app:
        return [f"the lines that were kept from the run {earlier.run_id} were answered by {earlier.app}"]
    if new.app and before.git_commit != now.git_commit:
        return [f"the lines that were kept from the run {earlier.run_id} were made at another git commit"]
    return []
