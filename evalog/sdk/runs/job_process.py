"""The process in which a server runs flows. It uses the SDK like any client, so flows run the same way in both.

It reads an order from standard input, and answers on standard output as soon as its first run has started.
"""

import os
import shutil
import sys
import tempfile
import threading
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NoReturn

import msgspec

from evalog.evaluation.batch.flow_run import try_flow
from evalog.flows.loading.flow import Flow, restore_flow
from evalog.flows.loading.snapshot import FlowSnapshot
from evalog.schemas.api.flows import PROBLEM_TAG, BatchRequest, FlowTestResult
from evalog.schemas.api.jobs import Answer, BatchJob, LineJob, Order, PinnedFlow
from evalog.schemas.errors import EvalogError, InvalidInputError
from evalog.schemas.limits import MAX_TEXT_LENGTH
from evalog.sdk.administration.connections import connection_lookup
from evalog.sdk.client import current_client
from evalog.sdk.datasets.dataset import get_dataset
from evalog.sdk.runs import flow_runs
from evalog.sdk.runs.results import get_run
from evalog.sdk.runs.resuming import TEMPORARY_PREFIX, resume_run
from evalog.sdk.runs.submissions import Submission
from evalog.user_code.plain import describe_error

_COPIED_OPTIONS = ("filter", "column_mapping", "join_on", "connection", "model", "connections")


def _restored(name: str, files: dict[str, bytes], variant: str | None) -> Flow:
    folder = Path(tempfile.mkdtemp()).resolve()
    try:
        return replace(restore_flow(FlowSnapshot(files), folder, variant), name=name)
    except InvalidInputError as error:
        raise InvalidInputError(str(error).replace(str(folder), name)) from None


def _options(pinned: PinnedFlow, request: BatchRequest) -> dict[str, Any]:
    choice = pinned.choice
    return {
        **{name: getattr(choice, name) for name in _COPIED_OPTIONS},
        **{name: getattr(request, name) for name in ("experiment", "concurrency", "timeout")},
        "flow": _restored(pinned.name, pinned.files, choice.variant),
        # The dataset is opened here, because `run` would prefer a file of the same name.
        "data": get_dataset(choice.dataset).at() if choice.dataset else None,
        "tags": request.tags | pinned.tags,
    }


def _run_batch(job: BatchJob, on_start: flow_runs.OnStart) -> None:
    request = job.request
    evaluations = [_options(each, request) for each in job.evaluations]
    if job.flow:
        options = _options(job.flow, request)
        flow_runs.run(**options, name=request.name, evaluations=evaluations, on_start=on_start)
    elif request.run:
        for each in evaluations if request.name else ():
            each["name"] = request.name if len(evaluations) == 1 else f"{request.name}: {each['flow'].name}"
        submissions = [Submission.of(**each) for each in evaluations]
        flow_runs.run_evaluations(request.run, submissions, on_start)


def _test_line(job: LineJob) -> FlowTestResult:
    request = job.request
    flow = _restored("this flow", job.files, request.variant)
    line, run = try_flow(flow, request.inputs, connections=connection_lookup(None), timeout=request.timeout)
    status = "failed" if line.status == "completed" and run.error else line.status
    return FlowTestResult(
        status=status,
        outputs=line.outputs,
        metrics=run.metrics,
        error=line.error or run.error,
        duration_ms=line.duration_ms,
    )


def _answer(answer: Answer) -> None:
    sys.stdout.buffer.write(msgspec.json.encode(answer) + b"\n")
    sys.stdout.buffer.flush()


def _carry_out(order: Order) -> None:
    job, started = order.job, list[str]()

    def on_start(run_id: str) -> None:
        started.append(run_id)
        if len(started) == 1:
            _answer(Answer(run_id))

    current_client().use_for_job(order.token, order.tls_fingerprint)
    try:
        if isinstance(job, LineJob):
            _answer(Answer(_test_line(job)))
        elif isinstance(job, BatchJob):
            _run_batch(job, on_start)
        else:
            resume_run(job.run_id, on_start=on_start)
    except Exception as error:
        known = error if isinstance(error, EvalogError) else EvalogError(describe_error(error))
        if not started:
            return _answer(Answer(error=(known.code, str(known))))
        # The caller already has its answer, so the error goes in a tag of the run that it was given.
        with suppress(EvalogError):
            get_run(started[0]).set_tags({PROBLEM_TAG: str(known)[:MAX_TEXT_LENGTH]})


def _exit(scratch: str) -> NoReturn:
    """Removes the temporary files and exits at once. The workers notice that, and end too."""
    shutil.rmtree(scratch, ignore_errors=True)
    os._exit(0)


def _exit_with_the_server(scratch: str) -> None:
    """Waits for standard input to close, which happens when the server ends, and then exits."""
    sys.stdin.buffer.read()
    _exit(scratch)


def main() -> None:
    order = msgspec.json.decode(sys.stdin.buffer.readline(), type=Order)
    scratch = tempfile.tempdir = tempfile.mkdtemp(prefix=TEMPORARY_PREFIX)
    threading.Thread(target=_exit_with_the_server, args=(scratch,), daemon=True).start()
    try:
        _carry_out(order)
    finally:
        _exit(scratch)


if __name__ == "__main__":
    main()
