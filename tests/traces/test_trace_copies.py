"""The copy that a dataset keeps of a trace grows by what is new, and large traces are taken a few at a time."""

import base64
import random

import pytest

import evalog
from evalog.schemas.encoding.copies import extended, extension
from evalog.schemas.limits import MIB
from evalog.schemas.values import dumps
from tests.support.metrics import scraped
from tests.support.processes import eventually
from tests.support.spans import chat_trace, send


@pytest.mark.parametrize("seed", range(20))
def test_extensions_give_back_each_copy_and_hold_no_item_twice(seed):
    chance = random.Random(seed)
    copy = {"name": "é", "inputs": [0, 1], "spans": [], "logs": []}
    first = earlier = dumps(copy)
    extensions = []
    for step in range(30):
        items, new = copy[chance.choice(["spans", "logs"])], {"n": step, "text": "new"}
        match chance.randrange(5):
            case 0:
                copy["inputs"] = [0, step]
            case 1 if items:
                items.pop(chance.randrange(len(items)))
            case 2 if items:
                items.insert(chance.randrange(len(items)), chance.choice(items))
            case _:
                items.insert(chance.randint(0, len(items)), new)
        if added := extension(earlier, later := dumps(copy)):
            assert added.count("new") == (new in items)
            extensions.append(added)
        assert (extended(first, extensions), added is None) == (later, later == earlier)
        earlier = later


def late_span(root):
    span = chat_trace("late, from jo@example.org")[1]
    span.trace_id, span.parent_span_id = root.trace_id, root.span_id
    return span


def kept_for_ever(server):
    return scraped(server.url)["appended_bytes_total", "dataset-edits"]


def test_late_spans_and_feedback_add_only_themselves(own_server):
    ds = evalog.create_dataset("kept")
    evalog.create_capture_rule("all", ds, mapping={"expectations": {"seen": "${trace.feedback.step}"}})
    trace = chat_trace("word " * 100_000, root={"user.id": "u-1"})
    [trace_id] = send(own_server, "app", trace)
    eventually(lambda: len(ds) == 1)
    whole = kept_for_ever(own_server)

    def judge(step):
        evalog.log_feedback(trace_id, "step", step)
        eventually(lambda: ds.records()[0].expectations == {"seen": step})

    for step in range(2):
        send(own_server, "app", [late_span(trace[0])])
        judge(step)
    assert whole > MIB and kept_for_ever(own_server) - whole < 10_000

    original = evalog.get_trace(trace_id)
    evalog.delete_traces(trace_id)
    copy = evalog.get_trace(trace_id)
    assert dumps(copy) == dumps(original).replace("jo@example.org", "[EMAIL]").replace(
        '"redacted":false', '"redacted":true'
    )
    verified = ds.verify()
    own_server.rebuild()
    assert (evalog.get_trace(trace_id), ds.verify()) == (copy, verified)

    evalog.erase(user_id="u-1")
    with pytest.raises(evalog.NotFoundError):
        evalog.get_trace(trace_id)
    assert ds.verify(expect=verified.chain).records == 0


@pytest.mark.slow
def test_large_traces_are_taken_a_few_at_a_time(server, ds, name, rule_for):
    image = "data:image/png;base64," + base64.b64encode(random.Random(1).randbytes(MIB * 3 // 2)).decode()
    traces = [chat_trace(f"photo {number}", root={"image": image}) for number in range(10)]
    ids = send(server, name, *traces)
    rule = rule_for(
        paused=True,
        max_total=9,
        mapping={"inputs": {"q": "${trace.question}", "image": "${trace.attributes.image}"}},
    )
    preview = rule.preview()
    assert [item.result for item in preview] == ["capped"] + ["captured"] * 9
    assert (
        [item.record is None for item in preview]
        == [item.record_left_out for item in preview]
        == [True] * 3 + [False] * 7
    )
    assert (rule.backfill().added, [version.added for version in ds.versions()]) == (9, [7, 2])

    by_hand = evalog.create_dataset(f"{name}-by-hand")
    assert (by_hand.add_traces(ids).added, by_hand.version) == (10, 1)
    merged = evalog.create_dataset(f"{name}-merged")
    rows = [
        row
        for trace_id in ids
        for row in ({"inputs": {"question": "text"}, "tags": {trace_id: 1}}, evalog.get_trace(trace_id))
    ]
    assert (merged.merge_records(rows).added, len(merged.records()[0].tags), merged.version) == (11, 10, 1)
