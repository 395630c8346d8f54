"""Who is asking."""

from dataclasses import dataclass

from evalog.schemas.events.base import Actor
from evalog.server.access.rights import Rights


@dataclass(frozen=True)
class Caller:
    """`origin` is the interface used: sdk, cli, web, mlflow or api."""

    actor: Actor
    origin: str
    rights: Rights
    token_hash: bytes | None = None
    # True for a process that the server has started to run a flow for the actor.
    is_job: bool = False
