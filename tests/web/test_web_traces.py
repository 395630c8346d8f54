"""The Traces and Rules tabs."""

import time
from datetime import UTC, datetime
from pathlib import Path

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from playwright.sync_api import expect

import evalog
from tests.authoring.flow_api import FlowApi, answering
from tests.support.processes import eventually
from tests.support.spans import chat_trace, post_body, send
from tests.web.pages import button, field

DAY = 86_400


def test_the_list_is_live_and_follows_the_filter_and_time_range(app, server, name):
    now = time.time()
    send(server, name, chat_trace("Old", start=now - 10 * DAY), chat_trace("Slow", latency_ms=900))
    app.open("traces")
    app.expect_rows("Slow")
    [fresh] = send(server, name, chat_trace("Fresh"))
    app.expect_rows("Fresh", "Slow")
    field(app.page, "Time range").select_option("30d")
    app.expect_rows("Fresh", "Slow", "Old")

    evalog.log_feedback(fresh, name="thumbs_up", value=False)
    field(app.page, "Filter").press_sequentially("feedback.th")
    app.page.get_by_role("option", name="feedback.thumbs_up").click()
    app.page.keyboard.type(" = false\n")
    app.expect_rows("Fresh")
    app.page.reload()
    app.expect_rows("thumbs_up: false")
    app.filter("latency > 5")
    expect(app.page.get_by_role("alert")).to_contain_text("the nearest is 'latency_ms'")
    app.filter("latency_ms < 500")
    app.expect_rows("Fresh", "Old")
    field(app.page, "Time range").select_option("custom")
    field(app.page, "Until").fill(f"{datetime.fromtimestamp(now - DAY, UTC):%Y-%m-%dT%H:%M}")
    app.expect_rows("Old")


def test_scrolling_loads_older_traces(app, server, name):
    send(server, name, *(chat_trace(f"Number {n}.", start=time.time() - 10 - n) for n in range(130)))
    app.open("traces")
    app.expect_text("130 traces")
    app.row("Number 0.").hover()
    app.page.mouse.wheel(0, 9000)
    expect(app.page.get_by_role("grid")).to_have_attribute("aria-rowcount", "131")
    app.page.mouse.wheel(0, 9000)
    expect(app.row("Number 129.")).to_be_in_viewport()
    app.expect_text("Paused")


def test_the_window_shows_spans_timings_messages_and_documents(app, server):
    body = (Path(__file__).parents[1] / "data/otlp/openinference_rag.pb").read_bytes()
    post_body(server, body)
    server.wait_for_processors()
    request = ExportTraceServiceRequest.FromString(body)
    trace = evalog.get_trace(request.resource_spans[0].scope_spans[0].spans[0].trace_id.hex())
    assert trace.documents and len(trace.spans) > 2
    app.open(f"traces?trace={trace.trace_id}")
    spans = app.page.get_by_role("treeitem")
    expect(spans).to_contain_text([span.name for span in trace.spans])
    expect(spans.first).to_contain_text(f"{trace.latency_ms:.3g} ms")
    expect(spans.last).to_have_attribute("aria-level", "2")
    expect(field(app.dialog, "Retrieved documents").locator("p")).to_have_text(
        [document.content for document in trace.documents]
    )
    spans.last.click()
    expect(field(app.dialog, "Messages").locator(".role")).to_have_text(["system", "user", "assistant"])
    expect(field(app.dialog, "Messages")).to_contain_text(trace.answer)


def test_reviews_and_expectations_are_logged_and_leave_the_users_feedback(app, server, name):
    [trace_id] = send(server, name, chat_trace("How long?"))
    evalog.log_feedback(trace_id, "thumbs_up", False)
    app.open("traces")
    app.click("How long?")
    logged = field(app.dialog, "Assessments").get_by_role("article")
    field(app.dialog, "Reason (optional)").fill("Too vague")
    app.click("Good")
    expect(logged).to_contain_text(["Too vague"])
    field(app.dialog, "Name").fill("order")
    field(app.dialog, "Value").fill("9007199254740993")
    app.click("Add review")
    expect(logged).to_contain_text(["9007199254740993", "thumbs_up"])
    expect(field(app.dialog, "Value")).to_have_value("")
    app.click("Expectation")
    field(app.dialog, "What is expected").select_option(label="Expected facts")
    field(app.dialog, "Value").fill("Five days\nFree")
    app.click("Add expectation")
    expect(field(app.dialog, "Value")).to_have_value("")
    trace = evalog.get_trace(trace_id)
    assert trace.values("feedback") == {"thumbs_up": False}
    assert trace.values("review") == {"thumbs_up": True, "order": 9007199254740993}
    assert trace.values("expectation") == {"expected_facts": ["Five days", "Free"]}

    button(logged.filter(has_text="9007199254740993"), "Remove this review").click()
    app.submit("Remove")
    expect(logged).to_have_count(3)
    app.submit("Close")
    expect(app.rows.locator(".badge")).to_have_text(["thumbs_up: false", "thumbs_up: true"])


def test_back_and_closing_keep_what_was_typed(app, server, name):
    send(server, name, chat_trace("First"), chat_trace("Second"))
    app.open("traces")
    app.click("First")
    app.click("Expectation")
    field(app.dialog, "Value").fill("A long answer")
    app.page.go_back()
    app.click("Second")
    expect(field(app.dialog, "Value")).to_have_value("")
    app.submit("Close")
    app.click("First")
    expect(field(app.dialog, "Value")).to_have_value("A long answer")
    app.submit("Close")

    app.click("Create rule")
    field(app.dialog, "Name").fill("half-made")
    expect(app.dialog.get_by_role("article")).to_have_count(2)
    app.page.evaluate("history.back()")
    app.click("Keep editing")
    expect(field(app.dialog, "Name")).to_have_value("half-made")
    app.submit("Cancel")


def test_a_failed_child_span_is_named_and_opened_also_on_a_phone(app, server, name):
    root, call = chat_trace("Where is it?", error=True)
    call.status.code, call.status.message = 2, "Rate limit reached"
    [trace_id] = send(server, name, [root, call])
    app.page.set_viewport_size({"width": 390, "height": 800})
    app.open(f"traces?trace={trace_id}")
    failures, shown = field(app.dialog, "Failed spans"), field(app.dialog, "Span")
    expect(failures).to_have_text("ChatCompletion failed: Rate limit reached")
    expect(shown.get_by_role("heading", level=2)).to_have_text("ChatCompletion")
    app.page.get_by_role("treeitem").first.click()
    expect(shown.get_by_role("heading", level=2)).to_have_text("answer")
    failures.get_by_role("button").click()
    expect(shown.get_by_role("alert")).to_have_text("Rate limit reached")
    for pane in (shown, field(app.dialog, "New assessment")):
        assert 350 < pane.bounding_box()["width"] <= 390


def test_the_list_shows_users_and_errors_sorts_and_leaves_out_runs(app, server, name):
    failed = chat_trace("Slow", latency_ms=900, error=True, root={"user.id": "u-7"})
    failed[0].status.message = "Timed out"
    of_a_run = chat_trace("Evaluated", latency_ms=50, root={"evalog.run_id": "some-run"})
    send(
        server,
        name,
        failed,
        chat_trace("Dear", latency_ms=500, model="gpt-4o"),
        chat_trace("Quick"),
        of_a_run,
    )
    app.open("traces")
    app.expect_rows("Quick", "Dear", "Slow")
    app.expect_text("3 traces, and 1 of evaluation runs left out")
    for text in ("Timed out", "u-7", "$0.0000045"):
        expect(app.row("Slow")).to_contain_text(text)
    app.click("Cost")
    app.expect_rows("Dear", "Quick", "Slow")
    app.click("Latency")
    app.expect_rows("Slow", "Dear", "Quick")
    field(app.page, "Include runs").click()
    app.page.reload()
    app.expect_rows("Slow", "Dear", "Quick", "Evaluated")
    app.click("Latency")
    app.expect_rows("Evaluated", "Quick", "Dear", "Slow")


def test_selected_traces_go_into_a_dataset_made_on_the_spot(app, server, name):
    ids = send(server, name, *map(chat_trace, ("First", "Second", "Third")))
    app.open("traces")
    for text in ("First", "Third"):
        field(app.row(text), "Select row").check()
    app.click("Add to dataset (2)")
    app.click("New dataset")
    field(app.dialog, "Table name").fill(name)
    app.submit("Create")
    app.submit("Add")
    sources = [record.source["trace"]["trace_id"] for record in evalog.get_dataset(f"main.default.{name}")]
    assert sources == [ids[0], ids[2]]


def test_adding_is_previewed_names_what_is_left_out_and_asks_about_typed_answers(app, server, name):
    dataset = evalog.create_dataset(name, experiment=name)
    [without_inputs, _] = chat_trace("unused")
    without_inputs.name = "health_check"
    del without_inputs.attributes[:]
    logged, _, _, last = send(
        server,
        name,
        chat_trace("Whom do I mail?"),
        chat_trace("I am a@b.example"),
        [without_inputs],
        chat_trace("Last"),
    )
    evalog.log_expectation(logged, "expected_response", "Write to help@shop.example")
    app.open("traces")
    for text in ("Whom", "I am", "health_check"):
        field(app.row(text), "Select row").check()
    app.click("Add to dataset (3)")
    field(app.dialog, "Dataset").select_option(label=name)
    items = app.dialog.get_by_role("article")
    expect(items.locator(".badge")).to_have_text(["Left out", "New record", "New record"])
    expect(items.first).to_contain_text("health_check")
    expect(items.nth(1).locator("dd").nth(1)).to_contain_text("Write to [EMAIL]")
    field(app.dialog, "Redact the expectations that were logged on the traces").uncheck()
    field(items.last, "Expected response (optional)").fill("Ask sales@shop.example")
    expect(items.last.locator("dd").nth(1)).to_contain_text("Ask sales@shop.example")
    assert len(dataset) == 0
    app.submit("Add")
    app.expect_text("2 added. 1 trace left out.")

    app.open(f"traces?trace={last}")
    button(app.dialog, "Add to dataset").click()
    field(app.dialog, "Dataset").select_option(label=name)
    field(app.dialog, "Expected response (optional)").fill("Ask c@d.example")
    field(app.dialog, "Redact the expected responses that I typed here").check()
    app.submit("Add")
    assert {record.inputs["question"]: record.expectations["expected_response"] for record in dataset} == {
        "Whom do I mail?": "Write to help@shop.example",
        "I am [EMAIL]": "Ask sales@shop.example",
        "Last": "Ask [EMAIL]",
    }
    app.submit("Close")


@pytest.mark.parametrize("server", ["embedded", "kafka"], indirect=True)
def test_a_filter_becomes_a_rule_whose_records_are_then_curated(app, server, name):
    dataset = evalog.create_dataset(name, experiment=name)
    send(server, name, chat_trace("Mail buyer@example.com on ORD-77", latency_ms=900), chat_trace("Quick"))
    app.open("traces")
    app.filter("latency_ms > 500")
    app.expect_rows("Mail")
    app.click("Create rule")
    field(app.dialog, "Name").fill(name)
    field(app.dialog, "Dataset").select_option(label=name)
    app.dialog.get_by_text("What redaction removes").click()
    expect(app.dialog.get_by_text("dates of birth")).to_be_visible()
    field(app.dialog, "Also redact").fill(r"ORD-\d+")
    expect(app.dialog.get_by_role("article").locator("mark")).to_have_text(["[EMAIL]", "[REDACTED]"])
    app.submit("Create rule")

    app.follow("Rules")
    rule = app.page.get_by_role("row").filter(has_text=name)
    button(rule, "Backfill").click()
    app.submit("Backfill")
    expect(rule.locator(".numeric")).to_have_text(["1", "1", "0", "0", "0", "0", "0"])
    app.expect_text("Added 1 record from 1 matching trace")
    button(rule, "Backfill").click()
    app.submit("Backfill")
    app.expect_text("Added 0 records from 1 matching trace: 1 captured before")
    send(server, name, chat_trace("Arrived later", latency_ms=800))
    eventually(lambda: len(dataset) == 2)
    expect(rule.locator(".numeric")).to_have_text(["2", "2", "0", "0", "0", "0", "0"])

    rule.get_by_role("link").click()
    app.expect_rows("Mail [EMAIL] on [REDACTED]", "Arrived later")
    app.edit(app.rows.last, "expectations", '{"expected_response": "Sorry"}')
    app.save()
    assert [record.expectations for record in dataset] == [{}, {"expected_response": "Sorry"}]
    assert dataset.verify().version == 3


def test_a_rule_is_paused_edited_and_deleted(app, ds, name):
    mapping = {"inputs": {"q": "${trace.question}", "temperature": 1.0}}
    evalog.create_capture_rule(name, dataset=ds.name, experiment=name, mapping=mapping)

    def saved():
        return app.page.request.get(f"/api/v1/rules/find?name={name}").json()["settings"]

    app.open("rules")
    rule = app.page.get_by_role("row").filter(has_text=name)
    button(rule, "Pause").click()
    expect(rule).to_contain_text("Paused")
    button(rule, "More actions").click()
    app.page.get_by_role("menuitem", name="Edit").click()
    field(app.dialog, "Sample (%)").fill("25")
    app.submit("Save rule")
    assert (saved()["paused"], saved()["sample_rate"]) == (True, 0.25)
    assert repr(saved()["mapping"]["inputs"]) == repr(mapping["inputs"])
    button(rule, "Resume").click()
    expect(rule).to_contain_text("Active")

    button(rule, "More actions").click()
    app.page.get_by_role("menuitem", name="Delete").click()
    app.submit("Delete")
    expect(rule).to_have_count(0)
    with pytest.raises(evalog.NotFoundError):
        evalog.get_capture_rule(name)


def test_a_pause_says_what_it_skips_and_resume_offers_it_back(app, server, name):
    dataset = evalog.create_dataset(name, experiment=name)
    send(server, name, chat_trace("Before the rule"))
    evalog.create_capture_rule(name, dataset, experiment=name)
    app.open("rules")
    rule = app.page.get_by_role("row").filter(has_text=name)
    button(rule, "Pause").click()
    expect(rule).to_contain_text("Traces are skipped")
    send(server, name, chat_trace("During the pause"))
    button(rule, "Resume").click()
    app.click("Backfill the pause")
    expect(button(rule, "Backfill the pause")).to_have_count(0)
    assert [record.inputs for record in dataset] == [{"question": "During the pause"}]

    evalog.delete_dataset(name)
    expect(rule).to_contain_text("is deleted, so it skips every trace")
    expect(rule.locator(".badge")).to_have_text(["Blocked"])


def test_a_full_rule_a_clash_and_a_missing_root_are_explained(app, server, name):
    evalog.create_capture_rule(name, evalog.create_dataset(name), experiment=name, max_total=1)
    *_, unfinished = send(
        server,
        name,
        chat_trace("I am a@b.example"),
        chat_trace("I am c@d.example"),
        chat_trace("Running")[1:],
    )
    app.open("rules")
    app.expect_text("It has reached its cap of 1 record")
    app.expect_text("1 × left out, since only redaction")
    app.open(f"traces?trace={unfinished}")
    app.expect_text("Its root span has not arrived")


def test_scoring_rules_are_made_from_the_gallery_or_a_saved_flow_and_show_why_they_fail(app, server, name):
    owner = FlowApi(server)
    owner.create(name, content=answering("return len(question)"))
    app.open(f"rules#token={owner.token}")
    for rule_name, flow in ((f"{name}-f1", "f1_score"), (f"{name}-own", name)):
        app.click("Create scoring rule")
        field(app.dialog, "Name").fill(rule_name)
        field(app.dialog, "Flow").select_option(label=flow)
        field(app.dialog, "Sample (%)").fill("100")
        app.submit("Create rule")
    [trace_id] = send(server, name, chat_trace("Four"))
    f1, own = (app.page.get_by_role("row").filter(has_text=f"{name}-{end}") for end in ("f1", "own"))
    expect(own.locator(".numeric")).to_have_text(["1", "0", "0", "0"])
    assert list(evalog.get_trace(trace_id).values("score").values()) == [4]
    expect(f1.locator(".numeric")).to_have_text(["0", "0", "0", "1"])
    expect(f1.get_by_role("listitem")).to_contain_text("expected_response")

    button(own, "Pause").click()
    expect(own).to_contain_text("are not scored later")
    assert evalog.get_scoring_rule(f"{name}-own").paused
    button(own, "Resume").click()
    expect(own).to_contain_text("Active")
    for rule in (f1, own):
        button(rule, "Delete").click()
        app.submit("Delete")
        expect(rule).to_have_count(0)
