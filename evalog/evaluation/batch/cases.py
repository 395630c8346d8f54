"""Hashes the case that a line was given. Two lines' scores are comparable only if their cases are equal."""

from evalog.evaluation.batch.sources import LINE_NUMBER, is_record
from evalog.schemas.hashes import hash_of
from evalog.schemas.lines import LineResult
from evalog.schemas.splits import SESSION_TAG
from evalog.schemas.values import JsonObject


def case_hash(line: LineResult) -> str:
    """Hashes a record's inputs and expectations, or a file's whole row, with what the base line was asked."""
    row = line.data or line.inputs
    case = _asked(row)
    if is_record(row):
        expected = row.get("expectations")
        known = expected.items() if type(expected) is dict else ()
        case = {"inputs": case, "expectations": {key: value for key, value in known if value is not None}}
    return _hash([case, line.base_case] if line.base_case else case)


def base_case(base: LineResult, row: JsonObject) -> str | None:
    """Hashes what a base line was asked, unless the evaluation's own `row` asks the same thing.

    In that case the base line's own `base_case` is passed on, which is None if it had no base.
    """
    asked = _asked(base.data or base.inputs)
    return base.base_case if asked == _asked(row) else _hash([asked, base.base_case])


def cluster_of(line: LineResult) -> str:
    """Hashes the conversation that the line's record is a turn of. Turns of one are not independent evidence."""
    tags = line.data.get("tags")
    session = tags.get(SESSION_TAG) if type(tags) is dict else None
    return "" if session in (None, "") else _hash(["cluster", session])


def _asked(row: JsonObject) -> JsonObject:
    if is_record(row):
        return dict(row["inputs"])
    # A row is the same case wherever it stands in its file.
    return {key: value for key, value in row.items() if key != LINE_NUMBER}


def _hash(value: object) -> str:
    return hash_of("case", value)[:12].hex()
