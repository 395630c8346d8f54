"""Reading the records table."""

import json

import pytest
from playwright.sync_api import expect

import evalog
from tests.support.spans import chat_trace, send
from tests.web.pages import button, field

MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"


def test_search_sort_and_the_ground_truth_filter_live_in_the_url(app, ds):
    app.open_dataset(ds)
    app.expect_rows("Where", "Can I", "Do you")
    app.click("Inputs")
    app.expect_rows("Can I", "Do you", "Where")
    app.click("Inputs")
    app.expect_rows("Where", "Do you", "Can I")
    app.click("Needs ground truth")
    app.expect_rows("Do you", "Can I")
    app.page.keyboard.press("/")
    app.page.keyboard.type("TENTS")
    app.expect_rows("Do you")
    app.page.reload()
    app.expect_text("1 of 3 records")
    app.expect_rows("Do you")
    field(app.page, "Search records").fill("nothing like it")
    app.expect_text("No records match")


def test_more_columns_scroll_sideways(app, ds):
    app.open_dataset(ds)
    app.click("Columns")
    for title in ("Outputs", "Record ID", "Created", "Created by", "Updated by", "Tags"):
        app.page.get_by_role("menuitemcheckbox", name=title, exact=True).click()
    app.page.keyboard.press("Escape")
    shown = ["Inputs", "Expectations", "Outputs", "Source", "Record ID", "Created", "Created by", "Updated"]
    expect(app.page.get_by_role("columnheader")).to_have_text(["", *shown, "Updated by", ""])
    expect(app.rows.first).to_contain_text(ds.records()[0].dataset_record_id)
    expect(button(app.rows.first, "Show outputs")).to_have_text("It ships today")
    expect(button(app.page, "Updated by")).not_to_be_in_viewport()
    app.rows.first.hover()
    app.page.mouse.wheel(2000, 0)
    expect(button(app.page, "Updated by")).to_be_in_viewport()


def test_a_table_taller_than_its_scrollbar_reaches_every_row(app, name):
    # At 72 px each, these rows outgrow the 8,000,000 px that the scrollbar is given.
    total = 160_000
    dataset = evalog.create_dataset(name, experiment=name)
    dataset.merge_records({"inputs": {"n": n}} for n in range(total))
    app.open_dataset(dataset)
    grid = app.page.get_by_role("grid")
    expect(button(app.rows.first, "Edit inputs")).to_have_text("n 0")

    grid.evaluate("grid => { grid.scrollTop = grid.scrollHeight / 2 }")
    expect(app.rows.first).not_to_have_attribute("aria-rowindex", "2")
    middle = int(app.rows.first.get_attribute("aria-rowindex")) - 2
    assert abs(middle - total / 2) < 20
    expect(button(app.rows.first, "Edit inputs")).to_have_text(f"n {middle}")
    grid.hover()
    app.page.mouse.wheel(0, 72 * 40)
    expect(button(app.rows.first, "Edit inputs")).to_have_text(f"n {middle + 40}")

    grid.evaluate("grid => { grid.scrollTop = grid.scrollHeight }")
    expect(app.row(f"n {total - 1}")).to_be_in_viewport(ratio=0.9)
    assert app.rows.count() < 40


def test_the_source_is_a_person_a_document_or_a_trace(app, server, name):
    dataset = evalog.create_dataset(name, experiment=name)
    document = {"doc_uri": "help/returns.md", "content": "Returns take 30 days."}
    dataset.merge_records([{"inputs": {"n": 1}}, {"inputs": {"n": 2}, "source": {"document": document}}])
    [trace_id] = send(server, name, chat_trace("Write to buyer@example.com", "Done."))
    dataset.add_traces(trace_id)
    evalog.delete_traces([trace_id])
    app.open_dataset(dataset)
    app.expect_rows("tester", "help/returns.md", f"Trace {trace_id[:8]}")
    app.click("help/returns.md")
    expect(app.dialog).to_contain_text("Returns take 30 days.")
    app.page.keyboard.press("Escape")
    app.click(f"Trace {trace_id[:8]}")
    expect(app.dialog).to_contain_text("Redacted copy")
    expect(field(app.dialog, "Messages")).to_contain_text("Write to [EMAIL]")


def test_markup_is_shown_as_text_everywhere(app, server, name):
    dataset = evalog.create_dataset(f"{name}{MARKUP}", experiment=name)
    values = {MARKUP: MARKUP}
    source = {"document": {"doc_uri": "javascript:alert(1)"}}
    dataset.merge_records([{"inputs": values, "tags": values, "source": source}], message=MARKUP)
    [trace_id] = send(server, name, chat_trace(MARKUP, MARKUP))
    evalog.log_feedback(trace_id, name=MARKUP, value=MARKUP, rationale=MARKUP)
    rule = evalog.create_capture_rule(f"{name}{MARKUP}", dataset=dataset.name, experiment=name, sample_rate=0)
    at = f"datasets/{dataset.dataset_id}"
    for path, where in {
        at: ".grid-body",
        f"{at}/history": ".diff",
        f"{at}?record={dataset.records()[0].dataset_record_id}": ".blame",
        "traces": ".grid-body",
        f"traces?trace={trace_id}": ".span-details",
        "rules": ".table",
    }.items():
        app.open(path)
        expect(app.page.locator(where)).to_contain_text(MARKUP)
        expect(app.page.locator("b, img[src=x], [href^=javascript]")).to_have_count(0)
    rule.delete()


def test_an_export_follows_the_filter_and_says_so(app, server, ds):
    def exported():
        with app.page.expect_download() as download:
            app.page.get_by_role("menuitem", name="JSON Lines").click()
        lines = download.value.path().read_text().splitlines()
        return download.value.suggested_filename, [
            json.loads(line)["inputs"]["question"][:5] for line in lines
        ]

    app.open_dataset(ds, "?needs=truth&sort=-inputs")
    app.click("Export")
    expect(app.page.get_by_role("menuitemcheckbox", name="The 2 matching records")).to_be_checked()
    assert exported() == (f"{ds.name}@1-filtered.jsonl", ["Do yo", "Can I"])
    app.choose("Export", "All 3")
    assert exported() == (f"{ds.name}@1.jsonl", ["Where", "Do yo", "Can I"])
    assert server.request("GET", f"/api/v1/datasets/{ds.dataset_id}/export?filter=nonsense").status == 400


def test_blank_questions_and_tag_keys_are_not_saved(app, ds):
    app.open_dataset(ds)
    app.expect_rows("Where", "Can I", "Do you")
    app.click("Add record")
    save = button(app.page, "Save changes")
    for inputs, problem in {
        '{"question": " ", "locale": "en"}': "The question is blank",
        '{"messages": [{"role": "user", "content": ""}]}': "The inputs are blank",
    }.items():
        app.edit(app.rows.first, "inputs", inputs)
        expect(field(app.page, "Unsaved changes")).to_contain_text(problem)
        expect(save).to_be_disabled()
    app.edit(app.rows.first, "inputs", '{"count": 0}')
    button(app.rows.first, "Add tags").click()
    field(app.dialog, "Tag value").fill("billing")
    expect(field(app.page, "Unsaved changes")).to_contain_text("A tag has no key")
    expect(save).to_be_disabled()
    field(app.dialog, "Tag key").fill("topic")
    app.submit("Done")
    app.save()
    assert (ds.version, ds.records()[3].tags) == (2, {"topic": "billing"})


@pytest.mark.parametrize(
    ("record", "problem"),
    [
        ({"inputs": {"Question": " ", "locale": "en"}}, "the question is blank"),
        ({"inputs": {"messages": [{"role": "user", "content": ""}]}}, "the inputs are blank"),
        ({"inputs": {"count": 0}, "tags": {" ": "billing"}}, "a tag has no key"),
    ],
)
def test_the_server_refuses_blanks_from_the_app_but_not_from_programs(server, ds, record, problem):
    reply = server.request(
        "POST",
        f"/api/v1/datasets/{ds.dataset_id}/commits",
        json={"edits": [{"op": "put", **record}]},
        headers={"X-Evalog-Origin": "web"},
    )
    assert (reply.status, reply.json()["message"], ds.version) == (400, f"record 1: {problem}", 1)
    assert ds.merge_records([record]).added == 1
