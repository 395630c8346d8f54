"""Writing stored settings as JSON, and reading every version of them."""

from typing import Any, ClassVar, Self

import msgspec

from evalog.schemas.errors import IntegrityError
from evalog.schemas.values import encode_exactly


class _Marker(msgspec.Struct):
    version: int = 1


class StoredSettings(msgspec.Struct, kw_only=True):
    """One version of a kind of settings. Reading ignores unknown fields, and checks no limits.

    A later version names the one before it as `previous`, and says in `from_previous` how to convert that.
    """

    previous: ClassVar["type[StoredSettings] | None"] = None

    @classmethod
    def from_previous(cls, older: Any) -> Self:
        raise NotImplementedError

    @classmethod
    def version(cls) -> int:
        return cls.previous.version() + 1 if cls.previous else 1

    def to_json(self, name: str = "settings") -> str:
        """Raises InvalidInputError, with a path that starts at `name`, for a value that JSON cannot hold."""
        text = encode_exactly(self, name).decode()
        # The JSON of version 1 does not state its version.
        return f'{{"version":{self.version()},{text[1:]}' if self.previous else text

    @classmethod
    def from_json(cls, text: str) -> Self:
        """Reads this version or any earlier one."""
        version = msgspec.json.decode(text, type=_Marker).version
        if version == cls.version():
            return msgspec.json.decode(text, type=cls)
        if version > cls.version() or cls.previous is None:
            raise IntegrityError(
                f"an event holds settings of version {version}, which this release cannot read as "
                f"{cls.__name__}; did a newer evalog write it?"
            )
        return cls.from_previous(cls.previous.from_json(text))
