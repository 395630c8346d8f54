"""What the list of traces leaves out, and its orders."""

import json
import random
import time

import pytest

import evalog
from tests.support.spans import chat_trace, send

OF_A_RUN = {"evalog.run_id": "some-run"}


def test_the_traces_of_runs_are_left_out_unless_they_are_asked_for(server, name):
    send(server, name, chat_trace("run", root=OF_A_RUN), chat_trace("production"))

    def questions(filter=None, **options):
        found = [each.question for each in evalog.search_traces(filter, name, **options)]
        assert evalog.count_traces(filter, name, **options) == len(found)
        return sorted(found)

    assert questions() == questions("span.name = 'answer'") == ["production"]
    assert questions(include_runs=True) == ["production", "run"]
    assert questions("run_id = 'some-run'") == ["run"]
    listed = server.cli("trace", "list", "--experiment", name, "--sort", "-cost", "--json")
    assert (len(json.loads(listed.stdout)), "runs left out: 1." in listed.stderr) == (1, True)


def test_every_order_pages_through_each_trace_once(server, name):
    dice, now = random.Random(0), time.time()
    traces = [
        chat_trace(
            "q",
            start=now - dice.randint(1, 9),
            latency_ms=dice.choice([0, 0.1, 33.3, 9000]),
            model=dice.choice(["gpt-4o", "gpt-4o-mini", "house-model"]),
        )[: dice.choice([1, 2, 2])]
        for _ in range(25)
    ]
    send(server, name, *traces)
    newest_first = list(evalog.list_traces(experiment=name))
    assert len({each.cost for each in newest_first}) == 3

    def paged(sort):
        page = ""
        while page is not None:
            reply = server.request(
                "GET", f"/api/v1/traces?experiment={name}&sort={sort}&limit=7&page={page}"
            ).json()
            yield from (each["trace_id"] for each in reply["traces"])
            page = reply["next_page"]

    values = {
        "latency_ms": lambda each: each.latency_ms,
        "cost": lambda each: each.cost,
        "tokens": lambda each: each.input_tokens,
        "start_time": lambda each: each.start_time,
    }
    for field, value in values.items():
        known = [each for each in newest_first if value(each) is not None]
        lacking = [each for each in newest_first if value(each) is None]
        for sign in ("", "-"):
            expected = sorted(known, key=value, reverse=bool(sign)) + lacking
            assert list(paged(sign + field)) == [each.trace_id for each in expected], sign + field
    [slowest] = evalog.search_traces("span.name = 'answer'", name, sort="-latency_ms", limit=1)
    assert slowest.latency_ms == 9000
    with pytest.raises(evalog.InvalidInputError, match="cannot be sorted by 'price'"):
        evalog.search_traces(sort="price")
