"""Jobs: batch runs, tests of one line, and resumed runs, each carried out by a process of its own."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import msgspec

from evalog.schemas.api import flows as api
from evalog.schemas.api.jobs import BatchJob, Job, LineJob, Order, PinnedFlow, ResumeJob
from evalog.schemas.api.runs import RunInfo
from evalog.schemas.errors import InvalidInputError, PermissionDeniedError
from evalog.schemas.events.base import Actor
from evalog.server.access.caller import Caller
from evalog.server.access.logins import Logins
from evalog.server.http.listening import Listening
from evalog.server.jobs.processes import carry_out
from evalog.server.runs.service import Runs
from evalog.server.saved_flows import folders
from evalog.server.saved_flows.library import FlowLibrary
from evalog.server.wiring import Service


@dataclass
class Jobs(Service):
    """Each method takes the `url` at which the job's process reaches this server."""

    _library: FlowLibrary
    _runs: Runs
    _logins: Logins
    _listening: Listening
    _caller: Caller

    async def start_batch(self, url: str, batch: api.BatchRequest) -> RunInfo:
        job = await asyncio.to_thread(_batch_job, self._library, batch)
        return await self._run_info(await self._answer(url, job))

    async def try_line(self, url: str, test: api.FlowTest) -> api.FlowTestResult:
        job = LineJob(test, folders.checked(test.content.files))
        return msgspec.convert(await self._answer(url, job), api.FlowTestResult)

    async def resume(self, url: str, run_id: str, trust: bool) -> RunInfo:
        earlier = await self._run_info(run_id)
        if not (Actor(earlier.created_by, earlier.created_by_verified) == self._caller.actor or trust):
            starter = f"by {earlier.created_by}" if earlier.created_by_verified else "without a token"
            raise PermissionDeniedError(
                f"the run {earlier.name!r} was started {starter}; set trust to run its code on the server, as you"
            )
        return await self._run_info(await self._answer(url, ResumeJob(run_id)))

    @contextmanager
    def _order(self, job: Job) -> Iterator[Order]:
        tls = self._listening.tls
        with self._logins.job_token(self._caller) as token:
            yield Order(token, job, tls.fingerprint if tls else None)

    async def _answer(self, url: str, job: Job) -> Any:
        return await carry_out(self._order(job), url, self._caller.origin)

    async def _run_info(self, run_id: str) -> RunInfo:
        return (await asyncio.to_thread(self._runs.state, run_id)).info


def _batch_job(library: FlowLibrary, batch: api.BatchRequest) -> BatchJob:
    if bool(batch.flow) == bool(batch.run):
        raise InvalidInputError("give either a flow to run, or an existing run to evaluate")
    if batch.run and not batch.evaluations:
        raise InvalidInputError("choose at least one evaluation for the run")

    def pinned(choice: api.FlowChoice) -> PinnedFlow:
        flow = library.open(choice.flow_id, choice.version)
        tags = {api.FLOW_TAG: flow.info.flow_id, api.VERSION_TAG: str(flow.version)}
        return PinnedFlow(flow.info.name, flow.files, tags, choice)

    return BatchJob(batch, pinned(batch.flow) if batch.flow else None, list(map(pinned, batch.evaluations)))
