"""The Runs tab: progress, outputs, metrics and comparisons."""

import csv

from playwright.sync_api import expect

import evalog
from tests.authoring.flow_api import FlowApi, add_questions, waiting_for
from tests.runs.stored_runs import line, stored_run
from tests.web.pages import button, field


@evalog.scorer
def exact(outputs, expectations):
    return outputs == expectations["expected_response"]


def test_a_run_is_followed_cancelled_resumed_and_evaluated(app, server, name, tmp_path):
    api, page, gate = FlowApi(server), app.page, tmp_path / "gate"
    flow_id = api.create(name, content=waiting_for(gate, "return {'a': 'A', 'b': 'wrong'}[question]"))
    dataset = add_questions(evalog.create_dataset(name, experiment=name))
    app.open(f"flows/{flow_id}#token={api.token}")
    app.follow("View runs")
    app.expect_text("No runs yet")
    api.post("/batches", flow={"flow_id": flow_id, "dataset": dataset.name})
    row = page.get_by_role("row").filter(has_text=name)
    expect(row).to_contain_text("Running2 of 31 failed")
    button(row, "Cancel").click()
    button(row, "Resume").click()
    app.submit("Resume")
    gate.touch()
    app.expect_rows("A", "wrong", "KeyError")

    app.open(f"flows/{flow_id}")
    app.follow("Latest outputs")
    app.click("Open line 2")
    expect(field(app.dialog, "Error")).to_contain_text("KeyError: 'c'")
    app.submit("Close")
    app.click("Evaluate")
    app.click("Next")
    field(app.dialog, "gallery/classification_accuracy").check()
    app.click("Next")
    expect(field(app.dialog, "groundtruth")).to_have_value("${data.expected_response}")
    app.click("Next")
    app.submit("Submit")
    app.expect_rows("aA1", "bwrong0", "skipped")
    app.choose("Append related results", "gallery/classification_accuracy")
    expect(button(page, "accuracy")).to_have_count(0)
    page.keyboard.press("Escape")
    app.follow("Metrics")
    app.follow("Outputs")
    app.expect_rows("aA", "bwrong", "KeyError")
    expect(button(page, "accuracy")).to_have_count(0)
    app.choose("Append related results", "gallery/classification_accuracy")
    page.keyboard.press("Escape")
    app.click("accuracy")
    app.expect_rows("wrong", "A", "skipped")
    app.filter("accuracy < 1")
    app.expect_rows("wrong")
    with page.expect_download() as download:
        app.choose("Export", "CSV")
    [line] = csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines())
    assert (line["outputs.answer"], line["scores.accuracy"]) == ("wrong", "0.0")

    app.follow("Metrics")
    report = field(page, "gallery/classification_accuracy")
    expect(report).to_contain_text("2 of 3 scored, 0 failed, 1 skipped")
    expect(report.locator(".metric-tiles")).to_have_text("accuracy0.5")
    expect(field(report, "0: 1 line")).to_be_visible()


def test_a_long_run_scrolls_to_its_last_line_and_names_a_bad_filter(app, name):
    rows = [
        {"inputs": {"n": f"row {n}"}, "outputs": n, "expectations": {"expected_response": n}}
        for n in range(500)
    ]
    app.open(f"runs/{evalog.evaluate(data=rows, scorers=[exact], experiment=name).id}")
    expect(app.row("row 0")).to_be_visible()
    field(app.page, "Lines").evaluate("grid => grid.scrollTo(0, grid.scrollHeight)")
    expect(app.row("row 499")).to_be_visible()
    app.filter("exakt = 1")
    expect(app.page.get_by_role("alert")).to_contain_text("exakt")


def test_a_run_shows_its_seal_and_history_and_is_verified(app, name):
    rows = [{"inputs": {"n": 1}, "outputs": 1, "expectations": {"expected_response": 1}}]
    run = evalog.evaluate(data=rows, scorers=[exact], experiment=name)
    run.set_tags({"approved": "yes"})
    app.open(f"runs/{run.id}")
    app.click("Sealed")
    expect(app.dialog).to_contain_text(run.seal)
    expect(app.dialog.get_by_role("row").last).to_contain_text("Changed tagsapproved: yes")
    field(app.dialog, "Expected seal").fill(run.seal)
    button(app.dialog, "Verify").click()
    expect(app.dialog.get_by_role("status")).to_contain_text("1 line. The seal is the one that you expected")


def test_an_evaluation_shows_unasked_with_its_failures_and_a_large_number_keeps_its_digits(app, name):
    run = evalog.get_run(
        stored_run(
            name, [line(0, {"id": 2**53 + 1}, id=2**53 + 1), line(1, {"id": 7}, id=7)], experiment=name
        )
    )
    stored_run("judge", [line(0, grade=1), line(1, error="the judge timed out")], base_run_id=run.id)
    app.open(f"runs/{run.id}")
    app.expect_rows("9007199254740993", "the judge timed out")
    expect(app.rows.first).not_to_contain_text("740,992")
    app.filter("status = 'failed'")
    app.expect_rows("Failed")


def test_evidence_is_downloaded_from_a_runs_page(app, name):
    dataset = evalog.create_dataset(name, experiment=name)
    dataset.merge_records({"inputs": {"n": n}, "expectations": {"expected_response": n}} for n in range(3))
    before, run = (evalog.evaluate(dataset, [exact], lambda n: n, "inputs.n < 2") for _ in range(2))
    app.open("runs")
    app.expect_text(f"{name}@1 · 2 of its 3 records, where inputs.n < 2")
    app.open(f"runs/{run.id}")
    app.expect_text("Used 2 of its 3 records, where inputs.n < 2")
    app.click("Evidence")
    field(app.dialog, "Baseline").select_option(before.id)
    with app.page.expect_download() as download:
        app.submit("Download")
    found = evalog.verify_evidence(download.value.path(), expect=run.seal)
    assert found.gate.baseline_seal == before.seal


def test_categories_show_in_the_table_and_in_a_line(app, name):
    rows = [{"inputs": {"n": n}, "outputs": "a"} for n in range(2)]
    tone = evalog.scorer(name="tone")(lambda inputs: ["<b>warm</b>", "cold"][inputs["n"]])
    app.open(f"runs/{evalog.evaluate(rows, [tone], trials=2, experiment=name).id}")
    app.expect_rows("<b>warm</b>", "<b>warm</b>", "cold", "cold")
    app.filter("categories.tone = 'cold'")
    app.expect_rows("cold", "cold")
    app.click("Open line 3")
    expect(app.dialog).to_contain_text("tone: cold")
    expect(app.dialog).to_contain_text("trial 1")


def test_the_metrics_list_records_whose_trials_disagree(app, name):
    rows = [
        {"inputs": {"n": n}, "outputs": answer, "expectations": {"expected_response": n}}
        for n, answer in [(1, 1), (1, 0), (2, 2), (2, 2)]
    ]
    app.open(f"runs/{evalog.evaluate(data=rows, scorers=[exact], experiment=name).id}")
    app.follow("Metrics")
    card = field(app.page, "Score exact")
    expect(card).to_contain_text("2, with their trials averaged")
    card.get_by_text("Trials disagree in 1 of 2 records").click()
    expect(card.get_by_role("cell")).to_have_text(["—", "0, 1", "1, 0"])
