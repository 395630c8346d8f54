"""Saving and deleting while others change the same dataset."""

from playwright.sync_api import expect

from tests.web.pages import button, field


def ids(ds):
    return [record.dataset_record_id for record in ds]


def test_an_old_value_typed_back_is_saved_beside_an_older_draft(app, ds):
    app.open_dataset(ds)
    app.edit(app.row("pay later"), "expectations", '{"expected_response": "Yes"}')
    ds.patch_records(ids(ds)[0], expectations={"expected_response": "Theirs"})
    app.edit(app.row("Theirs"), "expectations", '{"expected_response": "It ships today"}')
    app.save()
    assert [record.expectations["expected_response"] for record in ds] == ["It ships today", "Yes", None]


def test_a_cell_that_stays_open_across_saves_loses_nothing(app, ds):
    app.open_dataset(ds)
    button(app.rows.first, "Edit expectations").click()
    ds.patch_records(ids(ds)[0], expectations={"expected_facts": ["Theirs"]})
    for version, answer in enumerate(("Soon", "It ships today", "Tomorrow"), 3):
        field(app.dialog, "Expected response").fill(answer)
        app.page.keyboard.press("ControlOrMeta+s")
        app.expect_text(f"Saved version {version}: 1 updated")
        assert ds.records()[0].expectations == {"expected_response": answer, "expected_facts": ["Theirs"]}


def test_each_contested_key_is_chosen_on_its_own(app, ds):
    app.open_dataset(ds)
    app.edit(app.row("Where"), "expectations", '{"tone": "mine", "length": "mine", "only_mine": 1}')
    theirs = {"expected_response": "theirs", "tone": "theirs", "length": "mine", "only_theirs": 1}
    ds.patch_records(ids(ds)[0], expectations=theirs)
    app.click("Save changes")
    card = field(app.dialog, "Where is my order?")
    expect(card.get_by_role("radio")).to_have_count(4)
    expect(app.dialog).not_to_contain_text("dr-")
    expect(field(card, "expectations.expected_response").locator("pre")).to_have_text(['"theirs"', "Removed"])
    field(card, "expectations.expected_response").get_by_text("Take theirs").click()
    field(card, "expectations.tone").get_by_text("Keep mine").click()
    app.submit("Save with these choices")
    app.expect_saved()
    assert ds.records()[0].expectations == theirs | {"tone": "mine", "only_mine": 1}


def test_ticked_records_go_whatever_was_added_or_saved_in_between(app, ds):
    app.open_dataset(ds)
    field(app.row("Where"), "Select row").check()
    ds.merge_records([{"inputs": {"question": "Is it new?"}}])
    field(app.row("Is it new?"), "Select row").check()
    app.edit(app.row("Where"), "expectations", '{"expected_response": "Soon"}')
    app.save()
    app.click("Delete (2)")
    app.submit("Delete")
    app.expect_rows("pay later", "tents")


def test_a_record_that_changed_after_its_tick_is_named_before_it_is_deleted(app, ds):
    app.open_dataset(ds)
    app.expect_rows("Where", "Can I", "Do you")
    field(app.page, "Select all").check()
    where, _, tents = ids(ds)
    ds.patch_records(where, tags={"keep": "this"})
    ds.delete_records(tents)
    app.click("Delete (3)")
    button(app.dialog, "Delete").click()
    expect(field(app.dialog, "Changed records")).to_contain_text("“Where is my order?” was changed by tester")
    assert len(ds) == 2
    app.submit("Delete")
    app.expect_text("Saved version 4: 1 removed. 2 edits not applied")
    assert ids(ds) == [where]
