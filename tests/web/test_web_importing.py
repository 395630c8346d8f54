"""The import dialogs: what they say beforehand, and how they end."""

import re

from playwright.sync_api import expect

import evalog
from tests.web.pages import button, field, upload

QUESTIONS = """question,expected_response
Where is my order?,It ships tomorrow
Is there a warranty?,One year
Can I pay later?,
Is there a warranty?,Two years
Can I pay later?,
"""
ONE_ROW = "question\nIs it new?\n"


def totals(app):
    return field(app.dialog, "Totals").get_by_role("listitem")


class HeldImport:
    """Stops the page's import on its way, as a slow network would."""

    def __init__(self, app, server, submit):
        self.server, routes = server, []
        app.page.route(re.compile(r"/import\?"), lambda route: routes.append(route), times=1)
        with app.page.expect_request(re.compile(r"/import\?")) as sent:
            button(app.dialog, submit).click()
        self.target, self.routes = sent.value.url.removeprefix(server.url), routes
        expect(button(app.dialog, submit)).to_be_disabled()

    def deliver(self):
        return self.server.request("POST", self.target, body=ONE_ROW.encode()).status


def test_the_dialog_says_what_will_happen_and_asks_about_rows_that_disagree(app, ds):
    app.open_dataset(ds)
    app.click("Import")
    upload(app, "questions.csv", QUESTIONS)
    disagreeing = app.dialog.get_by_role("region", name="Rows that disagree")
    expect(disagreeing).to_contain_text("Line 3 and line 5")
    expect(disagreeing).to_contain_text('expectations.expected_response is "One year", then "Two years"')
    expect(button(app.dialog, "Import")).to_be_disabled()

    app.click("Keep the last")
    expect(totals(app)).to_have_text(
        ["1 added", "1 updated", "1 unchanged", "0 removed", "1 row merged", "1 row left out"]
    )
    expect(app.dialog).to_contain_text(
        'expectations.expected_response: "It ships today" → "It ships tomorrow"'
    )
    assert ds.version == 1
    app.submit("Import")
    app.expect_text("Saved version 2: 1 added, 1 updated; 1 row merged; 1 row left out")
    assert ds.records()[-1].expectations == {"expected_response": "Two years"}


def test_a_conflict_that_comes_after_the_preview_can_be_settled(app, ds, tmp_path):
    ds.export(sheet := tmp_path / "sheet.csv")
    app.open_dataset(ds)
    app.click("Import")
    upload(app, "sheet.csv", sheet.read_text("utf-8").replace("shipping", ""))
    app.expect_text("It removes tags.topic from 1 record.")
    app.page.set_viewport_size({"width": 390, "height": 700})
    expect(app.dialog.get_by_text("The import updates 1 record, removes 1 value.")).to_be_in_viewport()
    ds.patch_records(ds.records()[0].dataset_record_id, tags={"topic": "delivery"})
    button(app.dialog, "Import").click()
    expect(app.dialog.get_by_role("region", name="Conflicts")).to_contain_text("Line 2 “Where is my order?”")
    app.click("Use the file's")
    expect(totals(app).nth(1)).to_have_text("1 updated")
    app.submit("Import")
    assert ds.records()[0].tags == {}


def test_an_import_that_differs_from_its_preview_says_what_it_did(app, ds):
    app.open_dataset(ds)
    app.click("Import")
    upload(app, "one.csv", "question,expected_response\nIs it new?,Yes\n")
    expect(totals(app).first).to_have_text("1 added")
    ds.merge_records([{"inputs": {"question": "Is it new?"}, "expectations": {"expected_response": "No"}}])
    button(app.dialog, "Import").click()
    expect(app.dialog.get_by_role("alert")).to_contain_text("The dataset changed after the preview")
    expect(totals(app)).to_have_text(["0 added", "1 updated", "0 unchanged", "0 removed"])
    app.submit("Done")


def test_cancel_cancels_or_says_that_it_was_too_late(app, server, ds):
    def begin():
        app.click("Import")
        upload(app, "one.csv", ONE_ROW)
        return HeldImport(app, server, "Import")

    app.open_dataset(ds)
    held = begin()
    app.submit("Cancel")
    app.expect_text("Cancelled. Nothing was imported.")
    assert (held.deliver(), ds.version) == (409, 1)

    assert begin().deliver() == 200
    app.click("Cancel")
    expect(app.dialog.get_by_role("alert")).to_contain_text("too late to cancel")
    expect(app.dialog).to_contain_text("Saved version 2: 1 added")


def test_a_cut_upload_leaves_nothing_to_block_the_retry(app, server, name):
    app.open("datasets")
    app.click("Create a dataset")
    field(app.dialog, "Table name").fill(name)
    upload(app, "one.csv", ONE_ROW)
    held = HeldImport(app, server, "Create")
    held.routes[0].abort()
    expect(app.dialog.get_by_role("alert")).to_contain_text("Nothing was imported")
    assert held.deliver() == 409
    assert evalog.search_datasets(name) == evalog.search_datasets(name, deleted=True) == []
    app.submit("Create")
    app.expect_rows("Is it new?")
