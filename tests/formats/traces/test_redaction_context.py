"""A value is redacted by the name that it goes by, wherever that name is."""

import json
from datetime import UTC, datetime

import pytest

from evalog.formats.redaction.redactor import Redactor
from evalog.schemas.traces import Assessment, Trace


@pytest.mark.parametrize(
    ("value", "redacted"),
    [
        (
            {"password": {"value": "hunter2xyz"}, "after": "kept"},
            {"password": {"value": "[API_KEY]"}, "after": "kept"},
        ),
        (
            {"phone": {"home": ["4155550132"]}, "order": "4155550132"},
            {"phone": {"home": ["[PHONE]"]}, "order": "4155550132"},
        ),
        (
            [{"name": "x-api-key", "value": "plain"}, {"name": "accept", "value": "plain"}],
            [{"name": "x-api-key", "value": "[API_KEY]"}, {"name": "accept", "value": "plain"}],
        ),
    ],
)
def test_parents_and_pairs_name_a_value_also_in_json_text(value, redacted):
    assert Redactor().value(value) == json.loads(Redactor().value(json.dumps(value))) == redacted


def test_an_assessments_name_and_ids():
    time = datetime(2026, 1, 1, tzinfo=UTC)
    given = [
        Assessment(f"{name}@example.org", "t", "expectation", name, "4155550199", time)
        for name in ("phone", "order")
    ]
    copy = Redactor().trace(Trace(trace_id="t", assessments=given))
    assert copy.values("expectation") == {"phone": "[PHONE]", "order": "4155550199"}
    assert ("example.org" in repr(copy), len({each.assessment_id for each in copy.assessments})) == (False, 2)
