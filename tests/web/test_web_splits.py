"""Splits in the browser."""

from playwright.sync_api import expect

import evalog
from tests.web.pages import button, field


def test_splits_are_assigned_and_counted(app, ds):
    ds.merge_records([{"inputs": {"q": at}, "tags": {"split": "dev"} if at < 2 else {}} for at in range(52)])
    app.open_dataset(ds)
    app.click("Splits")
    expect(app.dialog.get_by_role("row").last).to_have_text("No split5396.4%")
    field(app.dialog, "Share of split 1").fill("70")
    expect(app.dialog.get_by_role("status")).to_contain_text("add up to 90%")
    expect(button(app.dialog, "Assign 53 records")).to_be_disabled()
    button(app.dialog, "Add a split").click()
    field(app.dialog, "Name of split 3").fill("dev")
    field(app.dialog, "Share of split 3").fill("10")
    app.submit("Assign 53 records")
    sizes = ds.splits().records
    assert sum(sizes.values()) == 55
    app.expect_text(f"{sizes['train']} in train, {sizes['test']} in test, {sizes['dev']} in dev")


def test_a_rule_is_given_splits(app, ds, name):
    rule = evalog.create_capture_rule(name, ds, experiment=name)
    app.open("rules")
    button(app.page.get_by_role("row").filter(has_text=name), "More actions").click()
    app.page.get_by_role("menuitem", name="Edit").click()
    field(app.dialog, "Give each new record a split").check()
    app.submit("Save rule")
    assert evalog.get_capture_rule(name).settings.splits == {"train": 0.8, "test": 0.2}
    rule.delete()
