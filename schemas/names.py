"""Names and times as users write them."""

import re
import time
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta

from evalog.schemas.errors import InvalidInputError
from evalog.schemas.limits import MAX_NAME_LENGTH, MAX_TEXT_LENGTH

DEFAULT_EXPERIMENT = "Default"
DEFAULT_NAMESPACE = "main.default"
DAY_MS = 86_400_000

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}


def check_name(name: str, what: str) -> str:
    if not name.strip():
        raise InvalidInputError(f"{what} is empty")
    if len(name) > MAX_NAME_LENGTH:
        raise InvalidInputError(f"{what} has {len(name)} characters; the limit is {MAX_NAME_LENGTH}")
    return name


def check_text(text: str, what: str) -> str:
    if len(text) > MAX_TEXT_LENGTH:
        raise InvalidInputError(f"{what} has {len(text)} characters; the limit is {MAX_TEXT_LENGTH}")
    return text


def check_tags(tags: Mapping[str, str | None]) -> None:
    for key, value in tags.items():
        check_name(key, "a tag's key")
        check_text(value or "", f"the tag {key!r}")


def check_dataset_name(name: str) -> str:
    if "@" in name:
        raise InvalidInputError(f"a dataset name cannot contain '@', which names a version: {name!r}")
    if re.fullmatch(r"d-[0-9a-f]{32}", name):
        raise InvalidInputError(f"a dataset name cannot look like an id: {name!r}")
    return check_name(name, "the dataset name")


def check_label(label: str) -> str:
    if label.isdecimal() or "@" in label:
        raise InvalidInputError(f"a label cannot be a number or contain '@': {label!r}")
    return check_name(label, "the label")


def namespace_of(name: str) -> str:
    """`catalog.schema` for a name of the form `catalog.schema.table`."""
    parts = name.split(".")
    return ".".join(parts[:2]) if len(parts) == 3 and all(parts) else DEFAULT_NAMESPACE


def parse_duration(text: str) -> timedelta:
    if match := re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?([smhdw])", text.strip()):
        seconds = float(match[1]) * _SECONDS[match[2]]
        if seconds <= 200 * 365 * _SECONDS["d"]:
            return timedelta(seconds=seconds)
    raise InvalidInputError(f"{text[:80]!r} is not a duration such as 30s, 5m, 1h or 7d")


def parse_moment(text: str) -> int:
    """Unix milliseconds of an ISO 8601 time (UTC unless it says otherwise), or of a duration ago."""
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        try:
            return now_ms() - parse_duration(text) // timedelta(milliseconds=1)
        except InvalidInputError:
            raise InvalidInputError(
                f"{text[:80]!r} is neither a time such as 2026-05-01T12:00:00Z nor a duration such as 7d"
            ) from None
    return to_ms(moment if moment.tzinfo else moment.replace(tzinfo=UTC))


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def to_ms(moment: datetime) -> int:
    return (moment - _EPOCH) // timedelta(milliseconds=1)


def to_datetime(milliseconds: int) -> datetime:
    return _EPOCH + timedelta(milliseconds=milliseconds)
