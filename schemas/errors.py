"""The errors that users see, grouped by what the caller can do about them."""

from typing import Any, ClassVar


class EvalogError(Exception):
    """Base of every evalog error. `details` holds the facts of the message for programs."""

    code: ClassVar[str] = "error"
    status: ClassVar[int] = 500

    def __init__(self, message: str, **details: Any) -> None:
        super().__init__(message)
        self.details = details


class InvalidInputError(EvalogError, ValueError):
    """The input is wrong; nothing was stored."""

    code = "invalid_input"
    status = 400


class TooLargeError(InvalidInputError):
    """The input is past a stated limit; nothing was stored."""

    code = "too_large"
    status = 413


class PermissionDeniedError(EvalogError):
    """The caller may not do this."""

    code = "permission_denied"
    status = 403


class WrongTokenError(PermissionDeniedError):
    """The token is not one that the server knows."""

    status = 401


class NotFoundError(EvalogError):
    """The named thing does not exist."""

    code = "not_found"
    status = 404


class AlreadyExistsError(EvalogError):
    """The name is taken."""

    code = "already_exists"
    status = 409


class ConflictError(EvalogError):
    """The write clashes with another one; it changed nothing."""

    code = "conflict"
    status = 409


class IntegrityError(EvalogError):
    """The log, the tables and a chain value do not agree."""

    code = "integrity"
    status = 422


class UnavailableError(EvalogError):
    """The server, its log or its tables cannot be reached now; trying again is safe."""

    code = "unavailable"
    status = 503


def cause_of(error: Exception) -> str:
    """What may be logged or stored about an error. A library's message may quote a record or a secret."""
    return str(error) if isinstance(error, EvalogError) else f"an unexpected {type(error).__name__}"


_ERRORS: list[type[EvalogError]] = [EvalogError, TooLargeError, *EvalogError.__subclasses__()]
ERRORS_BY_CODE = {error.code: error for error in _ERRORS}
