"""Editing records: drafts, saving, leaving and conflicts."""

import json

import pytest
from playwright.sync_api import expect

import evalog
from tests.web.pages import button, field, retype

EXACT = '{"id":123456789012345678901234567890,"2":1.0,"1":1,"code":"007","__proto__":[0.3,9007199254740993]}'


def as_stored(value):
    return json.dumps(value, separators=(",", ":"))


def test_edits_wait_and_are_saved_as_one_version(app, ds):
    app.open_dataset(ds)
    app.click("Set your name")
    field(app.dialog, "Name").fill("réviseur 审")
    app.submit("Save")
    app.edit(app.row("pay later"), "expectations", '{"expected_facts": ["In three parts"]}')
    app.click("Add record")
    expect(button(app.rows.first, "Edit inputs")).to_have_text("The question is blank")
    app.edit(app.rows.first, "inputs", '{"question": "Is it waterproof?"}')
    app.click("Show only these")
    app.expect_rows("waterproof", "In three parts")
    assert ds.version == 1

    field(app.page, "Message").fill("Review")
    app.save()
    app.expect_rows("Where", "In three parts", "Do you", "waterproof")
    saved = ds.versions()[-1]
    assert (saved.number, saved.added, saved.updated) == (2, 1, 1)
    assert (saved.message, saved.actor, saved.origin) == ("Review", "réviseur 审", "web")
    assert ds.records()[3].source == {"human": {"user_name": "réviseur 审"}}


def test_numbers_and_key_order_survive_display_and_editing(app, name):
    dataset = evalog.create_dataset(name, experiment=name)
    dataset.merge_records([{"inputs": json.loads(EXACT), "expectations": {"score": 1}}])
    app.open_dataset(dataset)
    expect(app.rows.first).to_contain_text("id 123456789012345678901234567890")
    app.click("Edit inputs")
    expect(field(app.page, "Inputs JSON")).to_contain_text('"2": 1.0,')
    app.page.keyboard.press("ArrowRight")
    app.page.keyboard.insert_text('"new": 2.0,')
    app.submit("Done")
    app.edit(app.rows.first, "expectations", '{"score": 1.0}')
    app.save()
    [record] = dataset.records()
    assert as_stored(record.inputs) == '{"new":2.0,' + EXACT[1:]
    assert as_stored(record.expectations) == '{"score":1.0}'


def test_invalid_json_is_named_kept_and_never_saved(app, ds):
    app.open_dataset(ds)
    button(app.rows.first, "Edit inputs").click()
    editor = field(app.page, "Inputs JSON")
    for text, problem in {
        "[1]": "must be an object",
        '{"a": 1, "a": 2}': 'The key "a" appears twice',
        '{"a": 1,\n "b" 2}': "Line 2: colon expected",
    }.items():
        retype(editor, text)
        expect(app.dialog.get_by_role("status")).to_contain_text(problem)
    app.page.keyboard.press("Escape")
    expect(button(app.page, "Save changes")).to_be_disabled()
    button(app.rows.first, "Edit inputs").click()
    expect(editor).to_contain_text('"b" 2}')
    app.click("Revert")
    app.expect_saved()
    assert ds.version == 1


def test_a_refused_save_keeps_the_edits(app, ds):
    app.open_dataset(ds)
    app.click("Add record")
    app.edit(app.rows.first, "inputs", '{"question": "Can I pay later?"}')
    app.click("Save changes")
    expect(app.page.get_by_role("alert")).to_contain_text("would have the same inputs")
    app.expect_rows("pay later", "Where", "pay later", "Do you")
    assert ds.version == 1


def test_experts_write_expectations_as_plain_text(app, ds):
    record_id = ds.records()[0].dataset_record_id
    ds.patch_records(record_id, expectations={"weight": 2.0, "guidelines": {"tone": "Be kind"}})
    app.open_dataset(ds)
    button(app.rows.first, "Edit expectations").click()
    app.click("Plain text")
    expect(field(app.dialog, "Guidelines")).to_be_disabled()
    field(app.dialog, "Expected response").fill('Say "soon"')
    field(app.dialog, "Expected facts").fill("It ships today\n\nIt is tracked\n")
    field(app.dialog, "Expected documents").fill("help/shipping.md")
    app.submit("Done")
    app.save()
    assert as_stored(ds.records()[0].expectations) == as_stored(
        {
            "expected_response": 'Say "soon"',
            "weight": 2.0,
            "guidelines": {"tone": "Be kind"},
            "expected_facts": ["It ships today", "It is tracked"],
            "expected_retrieved_context": [{"doc_uri": "help/shipping.md"}],
        }
    )


def test_a_wrong_answer_is_in_view_while_it_is_corrected(app, ds):
    ds.update_record(ds.records()[1].dataset_record_id, outputs="I do not know.")
    app.open_dataset(ds)
    button(app.row("pay later"), "Edit expectations").click()
    expect(field(app.dialog, "The app answered")).to_contain_text("I do not know.")


def test_a_record_is_added_on_a_page_that_is_no_secure_context(app, ds):
    app.page.add_init_script("delete Crypto.prototype.randomUUID")
    app.open_dataset(ds)
    app.click("Add record")
    app.edit(app.rows.first, "inputs", '{"question": "Is it waterproof?"}')
    app.save()
    assert len(ds) == 4


def test_tags_are_edited_added_and_removed(app, ds):
    ds.patch_records(ds.records()[0].dataset_record_id, tags={"rank": 1, "x/y": "old"})
    app.open_dataset(ds)
    app.click("topic: shipping")
    expect(field(app.dialog, "Tag value").first).to_be_focused()
    field(app.dialog, "Tag value").first.fill("delivery")
    app.click("Remove tag x/y")
    app.submit("Done")
    button(app.row("pay later"), "Add tags").click()
    field(app.dialog, "Tag key").fill("team")
    field(app.dialog, "Tag value").fill("007")
    app.submit("Done")
    app.save()
    assert [record.tags for record in ds] == [{"topic": "delivery", "rank": 1}, {"team": "007"}, {}]


def test_ticked_records_are_deleted(app, ds):
    app.open_dataset(ds)
    app.expect_rows("Where", "Can I", "Do you")
    field(app.page, "Select all").check()
    field(app.row("Can I"), "Select row").uncheck()
    app.click("Delete (2)")
    app.submit("Delete")
    app.expect_rows("pay later")
    assert (ds.version, [record.inputs["question"] for record in ds]) == (2, ["Can I pay later?"])


def test_leaving_asks_first_and_a_reload_loses_nothing(app, ds):
    app.open_dataset(ds)
    app.edit(app.rows.first, "inputs", '{"question": "Half a thought"}')
    app.follow("Traces")
    app.submit("Keep editing")
    asked = []
    app.page.on("dialog", lambda dialog: (asked.append(dialog.type), dialog.accept()))
    app.page.reload()
    assert asked == ["beforeunload"]
    app.expect_rows("Half a thought", "Can I", "Do you")
    app.follow("Traces")
    app.click("Discard and leave")
    app.expect_text("No traces in this time range")
    app.follow("Datasets")
    app.expect_rows("Where", "Can I", "Do you")


@pytest.mark.parametrize(("choice", "kept"), [("Keep mine", "Mine"), ("Take theirs (tester)", "Theirs")])
def test_a_conflict_shows_both_values(app, ds, choice, kept):
    app.open_dataset(ds)
    app.edit(app.row("Where"), "expectations", '{"expected_response": "Mine"}')
    app.edit(app.row("tents"), "expectations", '{"expected_response": "Yes"}')
    theirs = {"expectations": {"expected_response": "Theirs"}, "tags": {"seen": "yes"}}
    ds.patch_records(ds.records()[0].dataset_record_id, **theirs)
    app.click("Save changes")
    expect(field(app.dialog, "expectations.expected_response").locator("pre")).to_contain_text(
        ['"Theirs"', '"Mine"']
    )
    assert ds.version == 2
    app.dialog.get_by_text(choice).click()
    app.submit("Save with these choices")
    app.expect_saved()
    assert [record.expectations.get("expected_response") for record in ds] == [kept, None, "Yes"]
    assert ds.records()[0].tags == {"topic": "shipping", "seen": "yes"}


def test_an_edit_of_a_record_deleted_meanwhile_can_bring_it_back(app, ds):
    app.open_dataset(ds)
    app.edit(app.row("pay later"), "expectations", '{"expected_response": "Yes"}')
    ds.delete_records(ds.records()[1].dataset_record_id)
    app.click("Save changes")
    app.dialog.get_by_text("Add it back with my edits").click()
    app.submit("Save with these choices")
    app.expect_saved()
    [record] = ds.records(search="pay later")
    assert record.expectations == {"expected_response": "Yes"}


def test_changes_that_the_editor_has_seen_are_no_conflict(app, ds):
    app.open_dataset(ds)
    app.edit(app.row("Where"), "expectations", '{"expected_response": "Soon"}')
    ds.patch_records(ds.records()[1].dataset_record_id, tags={"seen": "yes"})
    app.edit(app.row("seen: yes"), "expectations", '{"expected_response": "Yes"}')
    app.save()
    assert (ds.version, ds.versions()[-1].updated) == (3, 2)


def test_a_save_that_is_accepted_but_not_yet_visible_is_seen_through(app, ds):
    def delay(route):
        reply = route.fetch().json()
        route.fulfill(status=202, json=reply | {"version": None})

    app.open_dataset(ds)
    app.page.route(lambda url: url.endswith("/commits?"), delay)
    app.edit(app.rows.first, "inputs", '{"question": "Slow"}')
    with app.page.expect_request(lambda request: "/commits?commit_id=" in request.url):
        app.click("Save changes")
    app.expect_text("Saved version 2: 1 updated")


def test_a_record_is_edited_by_keyboard_alone(app, ds):
    app.open_dataset(ds)
    field(app.rows.first, "Select row").focus()
    keys = app.page.keyboard
    for key in ("ArrowDown", "ArrowRight", "ArrowRight", "Enter"):
        keys.press(key)
    expect(field(app.page, "Expected response")).to_be_focused()
    keys.type("In three parts.")
    keys.press("Escape")
    expect(button(app.rows.nth(1), "Edit expectations")).to_be_focused()
    keys.press("ControlOrMeta+s")
    app.expect_saved()
    assert ds.records()[1].expectations == {"expected_response": "In three parts."}
