"""The page that compares runs."""

from playwright.sync_api import expect

import evalog
from tests.runs.stored_runs import line, stored_run
from tests.web.pages import button, field


@evalog.scorer
def exact(outputs, expectations):
    return outputs["content"] == expectations["expected_response"]


def test_lost_scores_come_first_and_records_show_marked_answers(app, name):
    dataset = evalog.create_dataset(name, experiment=name)
    dataset.merge_records(
        {
            "inputs": {"messages": [{"role": "user", "content": f"Say {n}"}]},
            "expectations": {"expected_response": f"It is {n}"},
            "tags": {"size": "small" if n < 6 else "large"},
        }
        for n in range(12)
    )

    def before(messages):
        return {"role": "assistant", "content": messages[0]["content"].replace("Say", "It is")}

    def after(messages):
        number = int(messages[0]["content"].split()[1])
        if number >= 6:
            raise KeyError("too large")
        return before(messages) if number else {"role": "assistant", "content": "It is <b>no</b>"}

    for label, predict in (("before", before), ("after", after), ("again", before)):
        evalog.evaluate(data=dataset, predict_fn=predict, scorers=[exact], name=label)
    page = app.page
    app.open("runs")
    app.filter("metrics.`exact/mean` < 1")
    expect(page.locator("tbody tr")).to_have_count(1)
    expect(page.locator("tbody tr")).to_contain_text(["after"])
    app.filter("status = 'completed'")
    for label in ("again", "before", "after"):
        field(page, f"Select {label}").check()
    app.click("Compare")
    app.expect_text("In after, 6 lines lost the score exact (6 by failing)")
    rows = field(page, "Scores").locator("tbody tr")
    expect(rows.first.get_by_role("cell")).to_contain_text(
        ["exactafter", "6", "1", "0.833", "-0.167", "Lost scores"]
    )
    expect(rows.last).to_contain_text("could have been missed")

    changed = field(page, "Changed records")
    records = changed.get_by_role("listitem")
    expect(changed).to_contain_text("6 lost a score · 1 got worse")
    expect(records.first).to_contain_text("KeyError: 'too large'")
    expect(records.last.locator(".message")).to_have_text(
        ["userSay 0", "assistantIt is 0", "assistantIt is <b>no</b>"]
    )
    expect(records.last.locator("del, ins")).to_have_text(["0", "<b>no</b>"])
    button(field(records.last, "Answer of after"), "Trace").click()
    expect(app.dialog).to_contain_text("<b>no</b>")
    page.keyboard.press("Escape")

    field(page, "Slice by").select_option("tags.size")
    button(field(page, "Slices"), "small: exact").first.click()
    expect(records).to_have_count(1)
    app.click("Make after the baseline")
    expect(changed).to_contain_text("1 got better · 6 gained a score")
    records.first.get_by_role("link").first.click()
    expect(app.dialog).to_contain_text("Line 0")


def test_an_output_with_no_direction_has_no_verdict_and_evaluations_are_offered(app, name):
    runs = []
    for label, tokens, cost in (("one", 106, 0.02), ("two", 913, 0.36)):
        lines = [line(n, {"answer": label, "tokens": tokens}, tokens=tokens) for n in range(8)]
        usage = {"flow": {"models": ["m"], "input_tokens": tokens, "cost": cost, "unpriced_calls": 2}}
        runs.append(stored_run(label, lines, report={"usage": usage}, experiment=name))
        graded = [line(n, grade=int(label == "one"), rationale=f"It said {label}.") for n in range(8)]
        stored_run(
            "grading", graded, base_run_id=runs[-1], flow={"name": "judge"}, directions={"grade": "higher"}
        )
    app.open(f"runs/compare?baseline={runs[0]}&candidate={runs[1]}")
    verdict = field(app.page, "Scores").get_by_role("cell").last
    expect(verdict).to_have_text("None, as it states no direction")
    expect(field(app.page, "Compared runs").locator("[data-title=Cost]")).to_have_text(
        ["$0.02002 calls with no price", "$0.36002 calls with no price"]
    )
    app.click("Compare by judge")
    expect(verdict).to_have_text("Regressed")
    record = field(app.page, "Changed records").get_by_role("listitem").first
    expect(record).to_contain_text("Question 0?")
    expect(field(record, "Answer of two")).to_contain_text("grade: It said two.")
    expect(field(record, "Answer of two").get_by_role("link")).to_have_attribute(
        "href", f"{app.home}/runs/{runs[1]}?line=0"
    )
