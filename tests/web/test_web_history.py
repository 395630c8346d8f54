"""The History view, and a record's own history."""

import json

import pytest
from playwright.sync_api import expect

import evalog
from tests.support.spans import chat_trace, send
from tests.web.pages import button, field


@pytest.fixture
def revised(ds):
    """Version 2 changes the first record, and version 3 deletes the second."""
    first, second, _ = (record.dataset_record_id for record in ds)
    ds.patch_records(first, expectations={"expected_response": "It ships tomorrow"}, message="Later")
    ds.delete_records(second, message="Off topic")
    return ds


def test_any_two_versions_are_compared_side_by_side(app, revised):
    app.open_dataset(revised, "/history")
    changes = field(app.page, "Differences").get_by_role("article")
    expect(changes).to_contain_text(["removed"])
    field(app.page, "Timeline").get_by_text("Later").click()
    expect(changes.get_by_role("cell")).to_have_text(['"It ships today"', '"It ships tomorrow"'])
    expect(changes.locator("ins")).to_have_text("tomorrow")
    field(app.page, "To version").fill("3")
    expect(changes).to_contain_text(["updated", "removed"])
    field(app.page, "From version").fill("0")
    expect(changes).to_contain_text(["added", "added"])
    assert app.page.url.endswith("history?from=0&to=3")


def test_consecutive_captures_are_grouped(app, ds, server, name):
    rule = evalog.create_capture_rule(name, dataset=ds.name, experiment=name)
    for number in range(3):
        send(server, name, chat_trace(f"Captured {number}"))
        rule.backfill(since="1h")
    app.open_dataset(ds, "/history")
    versions = field(app.page, "Timeline").locator("strong")
    expect(versions).to_have_text(["v2–v4", "v1"])
    app.page.get_by_text(f"3 captures by {name}").click()
    expect(app.page.get_by_role("article")).to_contain_text(["Captured 0", "Captured 1", "Captured 2"])
    app.click("Each capture")
    expect(versions).to_have_text(["v2–v4", "v4", "v3", "v2", "v1"])


def test_an_old_version_is_read_exported_and_restored(app, revised):
    app.open_dataset(revised, "/history?to=1")
    with app.page.expect_download() as download:
        app.choose("Export", "JSON Lines")
    exported = [json.loads(line)["inputs"] for line in download.value.path().read_text().splitlines()]
    assert exported == [record.inputs for record in revised.at(1)]

    app.click("View v1")
    app.expect_text("Version 1 is read-only")
    app.expect_rows("It ships today", "pay later", "tents")
    for absent in ("Edit inputs", "Add record", "Add tags"):
        expect(button(app.page, absent)).to_have_count(0)
    app.page.go_back()
    app.click("Restore")
    app.submit("Restore")
    app.expect_text("Restored version 1")
    assert (revised.version, revised.digest) == (4, revised.at(1).digest)


def test_labels_are_set_and_removed(app, revised):
    app.open_dataset(revised, "/history?to=2")
    app.click("Labels")
    field(app.dialog, "Label").fill("prod")
    app.submit("Label version 2")
    expect(field(app.page, "Timeline").get_by_role("button", name="v2")).to_contain_text("prod")
    assert revised.labels == {"prod": 2}
    app.click("Labels")
    app.submit("Remove label prod")
    assert revised.labels == {}


def test_verify_accepts_a_true_chain_value_and_refuses_another(app, revised):
    app.open_dataset(revised, "/history")
    app.click("Verify")
    chain = field(app.dialog, "Chain value (optional)")
    chain.fill(revised.at(2).chain)
    button(app.dialog, "Verify").click()
    app.expect_text("Intact up to version 3, which has 2 records. Your chain value is version 2.")
    chain.fill("0" * 64)
    button(app.dialog, "Verify").click()
    expect(app.dialog.get_by_role("alert")).to_contain_text("chain")
    expect(app.dialog).not_to_contain_text("Intact")


def test_a_record_has_a_history_and_blame(app, revised):
    app.open_dataset(revised)
    button(app.rows.first, "Record history").click()
    blame = field(app.dialog, "Who set each field").get_by_role("row")
    expect(blame.filter(has_text="inputs.question")).to_contain_text("v1tester")
    expect(blame.filter(has_text="expected_response")).to_contain_text("It ships tomorrowv2tester")
    expect(app.dialog.get_by_role("article")).to_contain_text(["updatedLater", "addedFirst questions"])
