"""What somebody may do."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Self, get_args

from evalog.schemas.api.access import Grant
from evalog.schemas.errors import PermissionDeniedError
from evalog.schemas.events.access import Level, Right, ServerRight
from evalog.schemas.events.base import Actor

ANY = "*"
OWNER = "owner"
_RANKS: dict[Right, int] = {level: rank for rank, level in enumerate(get_args(Level), 1)}


@dataclass(frozen=True)
class Rights:
    """`principal` is whose rights these are, or None for a caller with no token.

    `namespaces` and `experiments` map each name to the rank of the highest level that is granted on it.
    """

    principal: str | None = None
    namespaces: Mapping[str, int] = field(default_factory=dict)
    experiments: Mapping[str, int] = field(default_factory=dict)
    on_server: frozenset[Right] = frozenset()
    # The experiments that an ingest token sends to. Such a token has no other right.
    ingest: tuple[str, ...] = ()

    @classmethod
    def of(cls, principal: str | None, grants: Iterable[Grant]) -> Self:
        namespaces: dict[str, int] = {}
        experiments: dict[str, int] = {}
        on_server: set[Right] = set()
        for grant in grants:
            if name := grant.namespace or grant.experiment:
                ranks = namespaces if grant.namespace else experiments
                ranks[name] = max(ranks.get(name, 0), _RANKS[grant.right])
            else:
                on_server.add(grant.right)
        if "admin" in on_server:
            namespaces = experiments = {ANY: _RANKS["manage"]}
            on_server.update(get_args(ServerRight))
        return cls(principal, namespaces=namespaces, experiments=experiments, on_server=frozenset(on_server))

    @property
    def actor(self) -> Actor | None:
        return None if self.principal is None else Actor(self.principal, verified=True)

    @property
    def creates_datasets(self) -> bool:
        return any(rank >= _RANKS["create"] for rank in self.namespaces.values())

    def in_namespace(self, level: Level, namespace: str) -> bool:
        covering = (namespace, f"{namespace.partition('.')[0]}.{ANY}", ANY)
        return any(self.namespaces.get(each, 0) >= _RANKS[level] for each in covering)

    def in_experiment(self, level: Level, experiment: str) -> bool:
        return any(self.experiments.get(each, 0) >= _RANKS[level] for each in (experiment, ANY))

    def experiments_with(self, level: Level) -> frozenset[str] | None:
        """The experiments on which they have at least this level, or None if they have it on all."""
        names = frozenset(name for name, rank in self.experiments.items() if rank >= _RANKS[level])
        return None if ANY in names else names

    def sends_to(self) -> list[str] | None:
        """The experiments whose traces they may add to, or None if they may add to all."""
        names = self.ingest or self.experiments_with("write")
        return None if names is None or ANY in names else sorted(names)

    def require_namespace(self, level: Level, namespace: str) -> None:
        if not self.in_namespace(level, namespace):
            raise self.refusal(f"{level} on the namespace {namespace!r}")

    def require_experiment(self, level: Level, experiment: str) -> None:
        if not self.in_experiment(level, experiment):
            raise self.refusal(f"{level} on the experiment {experiment!r}")

    def require_sending(self, experiment: str) -> None:
        if (allowed := self.sends_to()) is None or experiment in allowed:
            return
        if self.ingest:
            raise PermissionDeniedError(
                f"this token sends to {', '.join(map(repr, allowed))}, not to the experiment {experiment!r}"
            )
        raise self.refusal(f"write on the experiment {experiment!r}")

    def require(self, right: ServerRight) -> None:
        if right not in self.on_server:
            raise self.refusal(f"the right {right}")

    def refusal(self, lacking: str) -> PermissionDeniedError:
        if self.principal is None:
            return PermissionDeniedError(
                f"this needs the owner's token, or one with {lacking}: sign in, or set EVALOG_TOKEN"
            )
        return PermissionDeniedError(f"{self.principal} lacks {lacking}")


NO_RIGHTS = Rights()
OWNERS_RIGHTS = Rights.of(OWNER, [Grant(OWNER, "admin")])
# The rights of a caller with no token, on a server that needs no login.
LOCAL_RIGHTS = Rights(
    namespaces=OWNERS_RIGHTS.namespaces,
    experiments=OWNERS_RIGHTS.experiments,
    on_server=frozenset(("monitor", "configure")),
)
