"""Assigning splits, by hand and by a capture rule."""

import json
import random
from collections import Counter, defaultdict

import pytest

import evalog
from evalog.schemas.hashes import hash_of
from evalog.schemas.splits import SplitDraw
from tests.support.processes import eventually
from tests.support.spans import chat_trace, send

SHARES = {"train": 0.8, "test": 0.2}


def splits_of(ds):
    return {record.inputs["q"]: record.tags.get("split") for record in ds}


def turn(question, session):
    return chat_trace(question, root={"session.id": session})


def test_the_draw_is_frozen_follows_the_shares_and_ignores_their_order():
    hashes = [hash_of("inputs", {"q": number}) for number in range(10_000)]
    draw, reordered = SplitDraw({"a": 0.7, "b": 0.2, "c": 0.1}), SplitDraw({"c": 0.1, "a": 0.7, "b": 0.2})
    drawn = [draw.of("", each) for each in hashes]
    assert drawn == [reordered.of("", each) for each in hashes]
    assert Counter(drawn) == pytest.approx({"a": 7000, "b": 2000, "c": 1000}, abs=140)
    assert "".join(drawn[:20]) == "aacaaabbabbaaaabaaac"
    assert "".join(draw.of(f"s-{number}", b"") for number in range(20)) == "bacaaaaaabaaaacbbaac"


def test_splits_are_one_version_that_leaves_other_tags_and_chosen_splits_alone(ds):
    tags = [{"split": "dev"}, {"split": None, "topic": "a"}, {"split": ""}, *[{}] * 197]
    ds.merge_records([{"inputs": {"q": at}, "tags": each} for at, each in enumerate(tags)])
    assert (ds.splits().records, ds.splits().unassigned) == ({"dev": 1}, 199)

    version = ds.assign_splits(SHARES)
    assert (version.number, version.updated, version.message) == (
        2,
        199,
        "Assign splits: train 80%, test 20%",
    )
    assert version.splits.records == Counter(splits_of(ds).values())
    assert (version.splits.records["dev"], version.splits.unassigned) == (1, 0)
    assert ds.count("tags.split = 'test'") == pytest.approx(40, abs=15)
    assert ds.records()[1].tags["topic"] == "a"
    assert {tuple(change.fields) for change in ds.diff(1, 2)} == {("tags.split",)}
    assert ds.at(1).splits().unassigned == 199
    again = ds.assign_splits({"other": 1})
    assert (again.number, again.updated, again.splits.records["other"]) == (2, 0, 0)
    assert ds.verify().records == 200


@pytest.mark.parametrize("server", ["embedded"], indirect=True)
@pytest.mark.parametrize("seed", range(2))
@pytest.mark.slow
def test_growth_moves_no_record_and_divides_no_conversation(ds, name, seed):
    rng = random.Random(seed)
    rows = [
        {"inputs": {"q": at}, "tags": {"session_id": f"s{rng.randrange(30)}"} if rng.random() < 0.6 else {}}
        for at in range(150)
    ]
    at_once = evalog.create_dataset(f"{name}-at-once")
    at_once.merge_records(rng.sample(rows, len(rows)))
    at_once.assign_splits(SHARES)

    before = {}
    for start in range(0, 150, 30):
        ds.merge_records(rows[start : start + 30])
        # The last two rounds have other shares, which new turns of earlier conversations must not follow.
        version = ds.assign_splits(SHARES if start < 90 else {"late": 0.5, "test": 0.5})
        now = splits_of(ds)
        assert (version.updated, version.splits.divided_groups) == (30, 0)
        assert before.items() <= now.items()
        before = now
    by_session = defaultdict(set)
    for record in ds.records("tags.session_id IS NOT NULL"):
        by_session[record.tags["session_id"]].add(record.tags["split"])
    assert {len(each) for each in by_session.values()} == {1}
    assert {at: before[at] for at in range(90)}.items() <= splits_of(at_once).items()


def test_any_field_can_group_and_a_divided_group_is_counted(ds, caplog):
    ds.merge_records([{"inputs": {"q": at, "document": at % 10}} for at in range(50)])
    with pytest.raises(evalog.InvalidInputError, match=r"no record has inputs\.documnet"):
        ds.assign_splits(SHARES, group_by="inputs.documnet")
    ds.assign_splits({"a": 0.5, "b": 0.5}, group_by="inputs.document")
    splits = splits_of(ds)
    assert all(splits[at] == splits[at % 10] for at in splits) and set(splits.values()) == {"a", "b"}

    ds.patch_records(ds.records()[-1].dataset_record_id, tags={"split": "c"})
    ds.merge_records([{"inputs": {"q": 50, "document": 9}}])
    assert ds.assign_splits({"d": 1}, group_by="inputs.document").splits.divided_groups == 1
    assert splits_of(ds)[50] == splits[9]
    assert "the split 'd' has no records" in caplog.text and "in more than one split" in caplog.text


@pytest.mark.parametrize("server", ["embedded"], indirect=True)
def test_bad_shares_are_refused_with_the_cause(ds, name):
    for shares, cause in [
        ({"train": 80, "test": 20}, "add up to 100"),
        ({"train": 0.8}, "add up to 0.8"),
        ({"train": 1.2, "test": -0.2}, "'test' must be more than 0"),
        ({" ": 1}, "name is empty"),
        ({}, "1 to 100 splits"),
    ]:
        with pytest.raises(evalog.InvalidInputError, match=cause):
            ds.assign_splits(shares)
        with pytest.raises(evalog.InvalidInputError, match=cause):
            evalog.create_capture_rule(name, ds, splits=shares)
    with pytest.raises(evalog.InvalidInputError, match="cannot assign splits too"):
        evalog.create_capture_rule(name, ds, splits=SHARES, mapping={"tags": {"split": "test"}})
    assert ds.version == 0


def test_captured_records_remember_their_conversation_without_its_personal_data(server, ds, name):
    sessions = ["chat-1", "chat-1", "ann@a.com", "ann@a.com", "bob@b.com"]
    ds.add_traces(
        send(server, name, *(turn(f"q{at}", each) for at, each in enumerate(sessions)), chat_trace("q"))
    )
    chat, chat_again, ann, ann_again, bob, alone = (record.tags.get("session_id") for record in ds)
    assert (chat, chat_again, alone) == ("chat-1", "chat-1", None)
    assert ann == ann_again != bob and "@" not in ann + bob


def test_a_record_with_no_tag_is_in_the_conversation_of_its_trace(server, ds, name):
    ds.add_traces(send(server, name, *(turn(f"q{at}", f"chat-{at % 2}") for at in range(20))))
    ids = [record.dataset_record_id for record in ds]
    ds.patch_records(ids, remove="tags.session_id")
    ds.patch_records(ids[-1], tags={"split": "chosen"})
    assert ds.assign_splits({"rest": 1}).splits.records == {"chosen": 10, "rest": 10}


@pytest.mark.slow
def test_a_rule_gives_the_splits_that_assigning_would(server, ds, name):
    ds.merge_records([{"inputs": {"q": "first"}, "tags": {"session_id": "chat-0", "split": "dev"}}])
    mapping = {"inputs": {"q": "${trace.question}"}, "tags": {"model": "${trace.model}"}}
    halves = {"a": 0.5, "b": 0.5}
    rule = evalog.create_capture_rule(name, ds, experiment=name, mapping=mapping, splits=halves)
    traces = [turn(f"q{at}", f"chat-{at % 8}") for at in range(16)] + [
        chat_trace(f"r{at}") for at in range(8)
    ]
    ids = send(server, name, *traces)
    eventually(lambda: len(ds) == 25)
    assert all(
        "split" in item.record.tags for item in evalog.preview_capture_rule(experiment=name, splits=halves)
    )
    rule.delete()

    by_hand = evalog.create_dataset(f"{name}-by-hand")
    by_hand.merge_records(ds.at(1).records())
    by_hand.add_traces(ids, mapping=mapping)
    by_hand.assign_splits(halves)
    assert splits_of(ds) == splits_of(by_hand)
    assert (ds.splits().records["dev"], ds.splits().unassigned) == (3, 0)
    assert ds.count("tags.model = 'gpt-4o-mini'") == 24 and ds.verify().records == 25


@pytest.mark.parametrize("server", ["embedded"], indirect=True)
@pytest.mark.slow
def test_the_commands(server, ds, name):
    ds.merge_records([{"inputs": {"q": at}} for at in range(40)])
    assert "(no split)" in server.cli("dataset", "split", name).stdout
    said = json.loads(server.cli("dataset", "split", name, "train=0.8", "test=20%", "--json").stdout)
    assert (said["assigned"], said["records"]) == (40, Counter(splits_of(ds).values()))
    server.cli("rule", "create", name, "--dataset", name, "--experiment", name, "--split", "test=1")
    assert evalog.get_capture_rule(name).settings.splits == {"test": 1}
    server.cli("rule", "edit", name, "--clear", "splits")
    assert not evalog.get_capture_rule(name).settings.splits
    evalog.get_capture_rule(name).delete()
