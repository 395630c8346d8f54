"""What `@trace` records of the app's values, and that recording them never harms the app."""

import dataclasses
import io
import itertools
import json
import math
import random

import numpy
import pydantic
import pytest
from opentelemetry.sdk.trace.sampling import Sampler

import evalog


@pytest.fixture
def recorded(spans):
    def record(value):
        assert evalog.trace(lambda value, other: value)(value, "kept") is value
        [span] = spans()
        inputs = json.loads(span.attributes["input.value"])
        assert inputs["other"] == "kept"
        return inputs["value"]

    return record


class Hostile:
    def __repr__(self):
        raise RuntimeError

    def __getattribute__(self, name):
        raise RuntimeError


def test_values_that_resist_being_written(recorded):
    assert int(recorded(math.factorial(2000)), 16) == math.factorial(2000)
    assert recorded([Hostile(), math.nan, "\ud800"]) == ["<Hostile>", None, "\ufffd"]
    assert recorded(Hostile()) == "<Hostile>"


def test_streams_among_the_values_are_not_read(recorded):
    stream, file = iter([1, 2]), io.StringIO("text")
    assert recorded([stream, file]) == ["<list_iterator>", "<StringIO>"]
    assert (list(stream), file.read()) == ([1, 2], "text")


def test_fields_that_repr_hides_are_left_out_at_any_depth(recorded):
    @dataclasses.dataclass(slots=True)
    class Key:
        name: str
        secret: str = dataclasses.field(repr=False)

    class Account(pydantic.BaseModel):
        keys: dict[str, list[Key]]
        password: str = pydantic.Field(repr=False)

    class Accounts(pydantic.RootModel[list[Account]]):
        pass

    account = Account(keys={"all": [Key("k", "hidden")]}, password="hidden")
    assert recorded([Key("k", "hidden"), Accounts([account])]) == [
        {"name": "k"},
        [{"keys": {"all": [{"name": "k"}]}}],
    ]
    assert "hidden" not in str(recorded({"with": [evalog.CustomConnection({"key": "hidden"})]}))


def test_a_piece_is_recorded_as_it_was_when_it_was_yielded(spans):
    @evalog.trace
    def stream():
        state = {}
        for state["n"] in (1, 2):
            yield state
        yield "end"

    list(stream())
    assert json.loads(spans()[0].attributes["output.value"]) == [{"n": 1}, {"n": 2}, "end"]


def test_an_endless_stream_is_recorded_only_in_part(spans):
    stream = evalog.trace(lambda: ("x" * 2**20 for _ in itertools.count()))()
    assert sum(map(len, itertools.islice(stream, 100))) == 100 * 2**20
    stream.close()
    assert spans()[0].attributes["output.value"] == "x" * 2**23 + "[92 more pieces were not recorded]"


def test_an_error_without_a_message_reaches_the_caller(spans):
    class Mute(Exception):
        def __str__(self):
            raise RuntimeError

    @evalog.trace
    def fail():
        raise Mute

    with pytest.raises(Mute):
        fail()
    assert not spans()[0].status.is_ok


def test_a_fault_in_the_apps_tracing_setup_is_only_logged(provider, caplog):
    class Broken(Sampler):
        def should_sample(self, *arguments):
            raise RuntimeError

        def get_description(self):
            return "broken"

    provider.get_tracer("evalog").sampler = Broken()
    assert evalog.trace(abs)(-1) == 1
    assert "A call of abs could not be traced" in caplog.text


def test_tracing_draws_none_of_the_apps_random_numbers(spans):
    before = random.getstate()
    evalog.trace(abs)(1)
    assert random.getstate() == before


@pytest.mark.slow
def test_recording_a_value_is_bounded_work(recorded):
    @dataclasses.dataclass
    class Node:
        neighbours: list

    # There are more than 10^17 paths through these.
    nodes = [Node([]) for _ in range(20)]
    for node in nodes:
        node.neighbours += nodes
    assert "items were not recorded]" in str(recorded(nodes[0]))
    assert recorded([numpy.zeros((1000, 1000, 3)), numpy.ones(2)]) == [
        "<ndarray of shape (1000, 1000, 3)>",
        [1, 1],
    ]
