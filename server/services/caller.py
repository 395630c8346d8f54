"""Who is asking."""

from dataclasses import dataclass

from evalog.schemas.errors import PermissionDeniedError
from evalog.schemas.events.base import Actor
from evalog.schemas.owner import TOKEN_FILE


@dataclass(frozen=True)
class Caller:
    """`origin` is the interface used: sdk, cli, web, mlflow or api."""

    actor: Actor
    origin: str
    is_owner: bool = False

    def require_owner(self, action: str) -> None:
        """For whatever runs code, uses a secret or makes the server call a URL."""
        if not self.is_owner:
            raise PermissionDeniedError(
                f"{action} needs the owner's token: open the link that the server printed, or set EVALOG_TOKEN "
                f"to the content of the file {TOKEN_FILE} in its data directory"
            )
