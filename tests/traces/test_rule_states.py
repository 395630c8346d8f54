"""What a capture rule says of its pauses and of a deleted dataset."""

import time

import pytest

import evalog
from tests.support.spans import chat_trace, send


@pytest.mark.slow
def test_the_backfill_of_a_pause_takes_what_it_skipped_and_nothing_older(server, ds, name):
    old = time.time() - 3600
    disliked_meanwhile, disliked_before = send(
        server, name, chat_trace("meanwhile", start=old), chat_trace("before", start=old)
    )
    evalog.log_feedback(disliked_before, "thumbs_up", False)
    rule = evalog.create_capture_rule(name, ds, "feedback.thumbs_up = false OR error = true", experiment=name)
    with pytest.raises(evalog.InvalidInputError, match="never been paused"):
        rule.backfill_pause()
    rule.pause()
    assert rule.info.last_pause.until is None
    evalog.log_feedback(disliked_meanwhile, "thumbs_up", False)
    send(server, name, chat_trace("failed", error=True))
    assert "--last-pause" in server.cli("rule", "resume", name).stderr
    assert (rule.backfill_pause().matched, [record.inputs["question"] for record in ds]) == (
        2,
        ["meanwhile", "failed"],
    )
    assert rule.info.create_time < rule.info.last_pause.since < rule.info.last_pause.until


def test_a_rule_is_blocked_while_its_dataset_is_deleted(server, ds, name):
    evalog.create_capture_rule(name, ds, experiment=name)
    evalog.delete_dataset(ds.name)
    assert evalog.get_capture_rule(name).info.blocked == f"its dataset {ds.name!r} is deleted"
    evalog.undelete_dataset(ds.dataset_id)
    assert evalog.get_capture_rule(name).info.blocked is None
