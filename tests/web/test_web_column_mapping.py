"""Choosing where the columns of an uploaded file go."""

import json

from playwright.sync_api import expect

import evalog
from tests.web.pages import button, field, upload


def test_any_column_goes_to_any_field_and_key(app, name):
    dataset = evalog.create_dataset(name)
    app.open_dataset(dataset)
    app.click("Import")
    upload(app, "hours.csv", "Question;Answer;Said;Plan;Category\nOpen?;Until six;No;12,50;shop\n")
    expect(app.dialog).to_contain_text("not clear that the app may see them: 'Said', 'Plan'")
    expect(field(app.dialog, "Category")).to_have_value("tags")
    for column, target in {"Answer": "Expected response", "Said": "Outputs", "Plan": "Inputs"}.items():
        field(app.dialog, column).select_option(label=target)

    field(app.dialog, "Key for Plan").fill("question")
    field(app.dialog, "Key for Plan").press("Enter")
    expect(app.dialog.get_by_role("alert")).to_contain_text(
        "'Question' and 'Plan' would both be inputs.question"
    )
    expect(field(app.dialog, "Category")).to_have_value("tags")
    expect(button(app.dialog, "Import")).to_be_disabled()

    field(app.dialog, "Key for Plan").fill("price")
    field(app.dialog, "Key for Plan").blur()
    expect(app.dialog).to_contain_text("price 12,50")
    app.submit("Import")
    app.expect_rows("Open?")
    assert [(r.inputs, r.expectations, r.outputs, r.tags) for r in dataset] == [
        (
            {"question": "Open?", "price": "12,50"},
            {"expected_response": "Until six"},
            "No",
            {"category": "shop"},
        )
    ]


def test_a_conversation_stays_divided_while_other_columns_move(app, name):
    dataset = evalog.create_dataset(name)
    app.open_dataset(dataset)
    app.click("Import")
    messages = [{"role": "user", "content": "Open?"}, {"role": "assistant", "content": "Until six"}]
    upload(app, "chat.jsonl", json.dumps({"messages": messages, "id": 7}))
    expect(app.dialog).to_contain_text("inputs.messages + expectations.expected_response")
    field(app.dialog, "messages").select_option(label="Leave out")
    button(app.dialog, "Reset the columns").click()
    expect(field(app.dialog, "messages")).to_have_value("divided")
    field(app.dialog, "id").select_option(label="Record id")
    app.submit("Import")
    app.expect_text("Until six")
    assert [(r.dataset_record_id, r.inputs, r.expectations) for r in dataset] == [
        ("7", {"messages": messages[:1]}, {"expected_response": "Until six"})
    ]


def test_a_column_added_to_an_exported_sheet_is_given_a_place(app, ds, tmp_path):
    ds.export(sheet := tmp_path / "sheet.csv")
    header, *rows = sheet.read_text("utf-8").splitlines()
    app.open_dataset(ds)
    app.click("Import")
    upload(app, "sheet.csv", "\n".join([f"{header},Notes", *(f"{row},seen" for row in rows)]))
    expect(field(app.dialog, "inputs.question")).to_have_value("inputs")
    expect(field(app.dialog, "Notes")).to_have_value("")
    field(app.dialog, "Notes").select_option(label="Tags")
    app.expect_text("The import updates 3 records")
    app.submit("Import")
    assert [record.tags["notes"] for record in ds] == ["seen"] * 3
