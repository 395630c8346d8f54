"""The quick test of nesting, which reads JSON text without decoding it."""

import pytest

from evalog.schemas.errors import InvalidInputError
from evalog.schemas.limits import MAX_DEPTH
from evalog.schemas.values import dumps, encode_exactly, may_be_too_deep

TEXTS = ["", "]", "}]", "[", "[]", '"', '"]', "\\", "\\\\", '\\"]', "]\\", '""[', "é]\n"]


def nested(levels, text):
    """Arrays and objects in turn, with the text as a key or an item at every level."""
    value = text
    for level in range(levels):
        value = {text: value} if level % 2 else [text, value, text]
    return value


@pytest.mark.parametrize("text", TEXTS)
def test_brackets_and_quotes_in_strings_hide_no_depth(text):
    assert encode_exactly(nested(MAX_DEPTH, text), "value")
    with pytest.raises(InvalidInputError, match="levels deep"):
        encode_exactly(nested(MAX_DEPTH + 1, text), "value")


@pytest.mark.parametrize("text", TEXTS)
def test_a_wide_value_is_spared_the_exact_check(text):
    assert not may_be_too_deep(dumps([nested(5, text * 200)] * 200).encode())
