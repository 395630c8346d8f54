"""Reading request bodies: within the limit, and strictly as the type that the route declares."""

import json
import re
import sys
import zlib
from collections.abc import Callable
from typing import Any

import msgspec
from litestar import Request

from evalog.schemas.errors import InvalidInputError, TooLargeError
from evalog.schemas.limits import MAX_DEPTH, MAX_REQUEST_BYTES, MIB
from evalog.schemas.records import in_record, shape_error
from evalog.schemas.values import check_value

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

TOO_LARGE = f"the request is over the limit of {MAX_REQUEST_BYTES // MIB} MiB"
_DECOMPRESSORS: dict[str, Callable[[], Any]] = {
    "gzip": lambda: zlib.decompressobj(16 + zlib.MAX_WBITS),
    "deflate": zlib.decompressobj,
    "zstd": zstd.ZstdDecompressor,
}


def decompressed(body: bytes, encoding: str | None) -> bytes:
    """Decompresses a body. The limit on a request's size applies to the result too."""
    encoding = (encoding or "identity").lower()
    if encoding == "identity":
        return body
    if encoding not in _DECOMPRESSORS:
        raise InvalidInputError(f"Content-Encoding {encoding!r} is not supported; use gzip, zstd or none")
    plain = bytearray()
    # A body may be several gzip members or zstd frames, one after another.
    while body:
        stream = _DECOMPRESSORS[encoding]()
        try:
            plain += stream.decompress(body, MAX_REQUEST_BYTES + 1 - len(plain))
        except (zlib.error, zstd.ZstdError) as error:
            raise InvalidInputError(f"the body is not valid {encoding}: {error}") from None
        if len(plain) > MAX_REQUEST_BYTES:
            raise TooLargeError(f"{TOO_LARGE} once decompressed")
        if not stream.eof:
            raise InvalidInputError(f"the {encoding} body is cut short")
        body = stream.unused_data
    return bytes(plain)


def decode_json(body: bytes, shape: Any) -> Any:
    try:
        return msgspec.json.decode(body, type=shape)
    except RecursionError:
        raise InvalidInputError(f"the body is nested more than {MAX_DEPTH} levels deep") from None
    except msgspec.ValidationError as error:
        raise _wrong_shape(error, body) from None
    except ValueError as error:
        _name_the_value(body)
        raise InvalidInputError(f"the body is not valid JSON: {error}") from None


def _wrong_shape(error: msgspec.ValidationError, body: bytes) -> Exception:
    if not (edit := re.fullmatch(r"(.*) - at `\$\.edits\[(\d+)\](.*)`", str(error), re.DOTALL)):
        return InvalidInputError(f"bad request: {error}")
    cause, index, path = edit.groups()
    first = re.search(rb'"first_index"\s*:\s*(\d{1,15})', body[:200])
    located = msgspec.ValidationError(f"{cause} - at `${path}`" if path else cause)
    return in_record(int(index) + (int(first[1]) if first else 0), shape_error(located))


def _name_the_value(body: bytes) -> None:
    """Python's own parser accepts NaN and half surrogate pairs, so it can say where one is."""
    try:
        value = json.loads(body)
    except (ValueError, RecursionError):
        return
    check_value(value, "")


class TypedRequest(Request[Any, Any, Any]):
    """Decodes in one strict pass, where Litestar would make two lenient ones."""

    async def json(self) -> Any:
        field = self.route_handler.parsed_data_field
        body = decompressed(await self.body(), self.headers.get("content-encoding"))
        return decode_json(body or b"{}", field.annotation if field else Any)
