"""`evaluate`: an app and its scorers over a dataset version, recorded as a run."""

import inspect
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack
from typing import Any

from evalog.evaluation.scorers.base import Row, Scorer
from evalog.evaluation.scorers.flows import FlowScorer, default_scorers
from evalog.evaluation.scorers.scorer_run import ScorerRun, as_scorers
from evalog.evaluation.spool import Spool
from evalog.formats.traces.to_records.default_inputs import default_inputs
from evalog.models.connections import Connection
from evalog.schemas.errors import InvalidInputError
from evalog.schemas.records import Record, in_record, parse_record
from evalog.schemas.sequences import batches, listed
from evalog.schemas.splits import SESSION_TAG
from evalog.schemas.traces import Trace, parse_trace_id
from evalog.sdk.administration.connections import connection_lookup
from evalog.sdk.client import current_client
from evalog.sdk.runs.data import open_data
from evalog.sdk.runs.provenance import find_provenance, folder_of
from evalog.sdk.runs.recorder import RunRecorder, new_run
from evalog.sdk.runs.results import Run
from evalog.sdk.traces.reading import TRACES_PER_REQUEST, read_traces
from evalog.user_code.limits import check_limits

# A row, and the id of the trace that its record came from.
Sourced = tuple[Row, str | None]


def evaluate(
    data: Any,
    scorers: Iterable[Scorer | Callable[..., Any] | str] | None = None,
    predict_fn: Callable[..., Any] | None = None,
    filter: str | None = None,
    *,
    split: str | None = None,
    trials: int = 1,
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
    `scorers` default to the gallery's for the data's expectations. `connection` and `model` serve the judges
    that are given by name. Pass `tracer_provider` if the app traces through one that is not the global one.
    """
    check_limits(concurrency=concurrency, timeout=timeout, trials=trials)
    client, source, trials = current_client(), open_data(data, filter, split), int(trials)
    # All rows are read first, so that a fault in the data is refused before any call is paid for.
    spool: Spool[Sourced] = Spool()
    expectations: set[str] = set()
    for number, given in enumerate(source.rows):
        row, _ = spool[number] = _row(number, given)
        expectations.update(key for key, value in row.expectations.items() if value is not None)
    if not spool:
        raise InvalidInputError("no record matches the filter" if filter else "the data has no rows")
    chosen = _chosen(scorers, expectations, connection=connection, model=model)
    reads_traces = any(each.reads_trace for each in chosen)
    if predict_fn is not None:
        _check_app(predict_fn, spool)
    # Each trial reads its own copy of the row, since a scorer may change what it is given.
    sourced = (spool[number] for number in spool for _ in range(trials))
    rows = _with_traces(sourced) if reads_traces and not predict_fn else (row for row, _ in sourced)
    names = [each.name for each in chosen]
    new = new_run(
        name or _name_of(predict_fn),
        tags,
        experiment=experiment,
        dataset=source.dataset,
        data=source.origin,
        split=split,
        trials=trials,
        scorers=names,
        provenance=find_provenance(folder_of(predict_fn), len(spool), chosen),
        planned_lines=len(spool) * trials,
    )
    with ExitStack() as stack:
        recorder, app = RunRecorder(client, new), None
        # OpenTelemetry is slow to import, and scoring stored outputs needs it only if the process makes spans.
        if predict_fn is not None or "opentelemetry.sdk.trace" in sys.modules:
            from evalog.tracing.span_collection import collecting_spans

            stack.enter_context(collecting_spans(tracer_provider))
        if predict_fn is not None:
            from evalog.sdk.runs.traced_app import TracedApp

            app = TracedApp(predict_fn, recorder, summarized=reads_traces)
        lookup = connection_lookup(connections)
        scorer_run = ScorerRun(
            rows, chosen, app, connections=lookup, concurrency=concurrency, timeout=timeout, trials=trials
        )
        return recorder.record(scorer_run)


def _name_of(app: Any) -> str:
    name = str(getattr(app, "__name__", ""))
    return name if name.isidentifier() else "evaluation"


def _row(number: int, given: Any) -> Sourced:
    try:
        if isinstance(given, Trace):
            outputs = given.answer if given.outputs is None else given.outputs
            return Row(
                inputs=default_inputs(given, None),
                expectations=given.values("expectation"),
                outputs=outputs,
                trace=given,
                tags={SESSION_TAG: given.session_id} if given.session_id else {},
            ), None
        # Outputs may be objects that only the scorers understand, so they are not checked.
        record = given if isinstance(given, Record) else parse_record(given)
    except InvalidInputError as error:
        raise in_record(number, error) from None
    outputs = record.outputs if isinstance(given, Record) else given.get("outputs")
    source = (record.source or {}).get("trace", {}).get("trace_id")
    row = Row(
        inputs=record.inputs or {},
        expectations=record.expectations or {},
        outputs=outputs,
        tags=record.tags or {},
        record_id=record.dataset_record_id,
        source_trace_id=None if record.dataset_record_id else _trace_id(source),
    )
    return row, source


def _chosen(
    scorers: Any, expectations: set[str], *, connection: str | None, model: str | None
) -> list[Scorer]:
    if scorers is None:
        return default_scorers(expectations, connection=connection, model=model)
    return as_scorers(
        FlowScorer(each, connection=connection, model=model) if isinstance(each, str) else each
        for each in listed(scorers)
    )


def _check_app(app: Any, spool: Spool[Sourced]) -> None:
    """Refuses an app whose parameters fit no row's inputs. If they fit some rows, only the others fail."""
    if not callable(app):
        raise InvalidInputError(f"predict_fn must be a function, not a {type(app).__name__}")
    try:
        signature = inspect.signature(app, follow_wrapped=False)
    except ValueError:
        return
    for number in spool:
        try:
            signature.bind(**spool[number][0].inputs)
            return
        except TypeError:
            continue
    keys = ", ".join(spool[0][0].inputs) or "none"
    raise InvalidInputError(
        f"predict_fn{signature} is called with a record's inputs by name, which are: {keys}"
    )


def _with_traces(sourced: Iterator[Sourced]) -> Iterator[Row]:
    """Gives each row the trace that its stored outputs came from. The traces are fetched in batches."""
    for batch in batches(sourced, TRACES_PER_REQUEST):
        ids = [_trace_id(source) for _, source in batch]
        by_id = {trace.trace_id: trace for trace in read_traces(filter(None, ids))}
        for (row, _), trace_id in zip(batch, ids, strict=True):
            row.trace = row.trace or by_id.get(trace_id or "")
            yield row


def _trace_id(source: str | None) -> str | None:
    """Returns None for an id that cannot be one of ours, since a record's source may be another system."""
    try:
        return source and parse_trace_id(source)
    except InvalidInputError:
        return None
