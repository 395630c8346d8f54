"""Who is asking."""

from dataclasses import dataclass

from evalog.schemas.events.base import Actor


@dataclass(frozen=True)
class Caller:
    """`origin` is the interface used: sdk, cli, web, mlflow or api."""

    actor: Actor
    origin: str
