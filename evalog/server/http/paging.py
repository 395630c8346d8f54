"""Page tokens: opaque to clients, and checked like any other input."""

import base64
from typing import Annotated, Any, TypeVar

import msgspec

from evalog.schemas.errors import InvalidInputError

Token = TypeVar("Token")
Natural = Annotated[int, msgspec.Meta(ge=0, lt=1 << 48)]


def page_token(*position: Any) -> str:
    return base64.urlsafe_b64encode(msgspec.msgpack.encode(position)).decode()


def read_token(token: str, shape: type[Token]) -> Token:
    try:
        return msgspec.msgpack.decode(base64.urlsafe_b64decode(token), type=shape)
    except ValueError:
        raise InvalidInputError("the page token is not one that this server gave") from None
