"""Questions and conversations are readable: in the table, the editor and the history, on a laptop and a phone."""

import json

import pytest
from playwright.sync_api import expect

import evalog
from tests.web.pages import button, field

LAPTOP, PHONE = {"width": 1280, "height": 720}, {"width": 390, "height": 760}
LONG_QUESTION = "I was charged twice for one order last week. " * 8 + "Which charge will you refund?"
ARGUMENTS = {"order": 9007199254740993}
CALL = {"name": "find_order", "arguments": json.dumps(ARGUMENTS)}
# The same exchange as each library writes it.
SHAPES = {
    "OpenAI": [
        {"role": "user", "content": "Where is it?"},
        {
            "role": "assistant",
            "content": None,
            "tool_calls": [{"id": "1", "type": "function", "function": CALL}],
        },
        {"role": "tool", "tool_call_id": "1", "content": '{"status": "held"}'},
    ],
    "Responses": [
        {"role": "user", "content": [{"type": "input_text", "text": "Where is it?"}]},
        {"type": "function_call", "call_id": "1", **CALL},
        {"type": "function_call_output", "call_id": "1", "output": '{"status": "held"}'},
    ],
    "Anthropic": [
        {"role": "user", "content": [{"type": "text", "text": "Where is it?"}]},
        {
            "role": "assistant",
            "content": [{"type": "tool_use", "id": "1", "name": "find_order", "input": ARGUMENTS}],
        },
        {
            "role": "user",
            "content": [{"type": "tool_result", "tool_use_id": "1", "content": '{"status": "held"}'}],
        },
    ],
    "Gemini": [
        {"role": "user", "parts": [{"text": "Where is it?"}]},
        {"role": "model", "parts": [{"functionCall": {"name": "find_order", "args": ARGUMENTS}}]},
        {"role": "user", "parts": [{"functionResponse": {"response": {"status": "held"}}}]},
    ],
    "LangChain": [
        ["human", "Where is it?"],
        {"type": "ai", "data": {"content": "", "tool_calls": [{"name": "find_order", "args": ARGUMENTS}]}},
        {"lc": 1, "id": ["langchain", "ToolMessage"], "kwargs": {"content": '{"status": "held"}'}},
    ],
}


def chat(question, turns=8):
    earlier = [{"role": role, "content": f"Turn {n}"} for n in range(turns) for role in ("user", "assistant")]
    return [*earlier, {"role": "user", "content": question}]


@pytest.fixture
def dataset(app, name):
    return evalog.create_dataset(name, experiment=name)


def test_each_librarys_messages_read_as_one_conversation(app, dataset):
    dataset.merge_records({"inputs": {"library": name, "messages": turns}} for name, turns in SHAPES.items())
    odd = [{"role": "user", "content": [{"type": "hologram", "depth": 3}], "mood": "calm"}]
    staff = [{"role": "admin", "content": "all"}]
    dataset.merge_records([{"inputs": {"request": {"messages": odd}, "staff": staff}}])
    app.open_dataset(dataset)
    expect(button(app.page, "Edit inputs")).to_contain_text(["messages 3 Where is it?"] * len(SHAPES))
    button(app.rows.first, "Edit expectations").click()
    for library in SHAPES:
        expect(field(app.page, "The app is asked")).to_contain_text(library)
        expect(app.dialog.locator(".message")).to_have_text(
            ["userWhere is it?", "assistant find_orderorder 9007199254740993", "toolstatus held"]
        )
        app.page.keyboard.press("ControlOrMeta+Enter")
    # What has no place in a message is still shown, and what only looks like one stays JSON.
    expect(app.dialog.locator(".message")).to_have_text(["usertype hologramdepth 3mood calm"])
    expect(app.dialog).to_contain_text('"role": "admin"')
    expect(button(app.dialog, "Next record")).to_be_disabled()


@pytest.mark.parametrize("screen", [LAPTOP, PHONE], ids=["laptop", "phone"])
def test_the_question_is_in_view_while_ground_truth_is_written(app, dataset, screen):
    tags = {f"tag{n}": "a rather long value" for n in range(12)}
    dataset.merge_records(
        [
            {"inputs": {"messages": chat("Can I cancel it?")}, "outputs": "No. " * 300, "tags": tags},
            {"inputs": {"context": "Small print. " * 400, "locale": "en", "question": LONG_QUESTION}},
        ]
    )
    app.page.set_viewport_size(screen)
    app.open_dataset(dataset)
    app.expect_rows("Can I cancel it?", "I was charged twice")
    grid = app.page.get_by_role("grid")
    assert grid.evaluate("grid => grid.scrollWidth - grid.clientWidth") == 0
    assert grid.bounding_box()["height"] > screen["height"] / 2
    assert button(app.rows.first, "Edit inputs").bounding_box()["width"] > 280
    expect(button(app.rows.first, "Record history")).to_be_in_viewport(ratio=1)

    button(app.rows.first, "Edit expectations").click()
    for question, answer in {"Can I cancel it?": "Yes.", LONG_QUESTION: "The later one."}.items():
        # The space at the end of a wrapped line may hang past the edge.
        expect(field(app.page, "The app is asked").get_by_text(question)).to_be_in_viewport(ratio=0.98)
        expect(field(app.dialog, "Expected response")).to_be_focused()
        expect(field(app.dialog, "Expected response")).to_be_in_viewport(ratio=1)
        app.page.keyboard.insert_text(answer)
        app.submit("Next record" if answer == "Yes." else "Done")
    app.save()
    assert [record.expectations["expected_response"] for record in dataset] == ["Yes.", "The later one."]


def test_a_phone_shows_the_list_or_one_dataset(app, ds):
    app.page.set_viewport_size(PHONE)
    app.open("datasets")
    app.page.get_by_role("link", name="golden").click()
    app.expect_rows("Where", "Can I", "Do you")
    expect(field(app.page, "dataset list")).to_be_hidden()
    app.follow("All datasets")
    expect(button(app.page, "Create dataset")).to_be_in_viewport()


def test_history_shows_the_messages_that_changed_and_every_label(app, dataset):
    turns = chat("Can I cancel it?", 2)
    dataset.merge_records([{"dataset_record_id": "a", "inputs": {"messages": turns}}])
    turns[0]["id"], turns[-1]["content"] = "m-1", "Can I return it?"
    dataset.update_record("a", inputs={"messages": turns})
    labels = ["prod", "release-candidate-of-the-second-week-of-january", "baseline"]
    for label in labels:
        dataset.set_label(label, 2)
    app.page.set_viewport_size(LAPTOP)
    app.open_dataset(dataset, "/history")
    change = app.page.get_by_role("article")
    expect(change.locator(".message")).to_have_text(["userCan I cancel it?", "userCan I return it?"])
    expect(change.locator("ins")).to_contain_text(["m-1", "return"])
    expect(change).to_contain_text("3 unchanged messages")
    timeline = field(app.page, "Timeline")
    expect(timeline.locator(".badge")).to_have_count(len(labels))
    assert timeline.evaluate("list => list.scrollWidth - list.clientWidth") == 0
    for badge in timeline.locator(".badge").all():
        expect(badge).to_be_in_viewport(ratio=1)
