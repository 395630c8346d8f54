"""What the server asks of a process that it starts to run flows, and the one answer that comes back."""

from typing import Any

import msgspec

from evalog.schemas.api.flows import BatchRequest, FlowChoice, FlowTest


class PinnedFlow(msgspec.Struct):
    name: str
    files: dict[str, bytes]
    tags: dict[str, str]
    choice: FlowChoice


class BatchJob(msgspec.Struct, tag=True):
    request: BatchRequest
    flow: PinnedFlow | None
    evaluations: list[PinnedFlow]


class LineJob(msgspec.Struct, tag=True):
    request: FlowTest
    files: dict[str, bytes]


class ResumeJob(msgspec.Struct, tag=True):
    run_id: str


Job = BatchJob | LineJob | ResumeJob


class Order(msgspec.Struct):
    """It travels on standard input, since flow code inherits the environment and can list arguments.

    `token` is made for this job. `tls_fingerprint` is the SHA-256 of the server's certificate, if it has one.
    """

    token: str
    job: Job
    tls_fingerprint: str | None


class Answer(msgspec.Struct):
    """The id of the first run, or the result of a test; or else an error's code and message."""

    value: Any = None
    error: tuple[str, str] | None = None
