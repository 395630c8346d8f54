"""The Flows and Connections tabs: the library, the editor and the wizard."""

import zipfile

import pytest
import yaml
from playwright.sync_api import expect

import evalog
from tests.authoring.flow_api import ANSWER_YAML, FlowApi, add_questions, answering, ended, evaluations_of
from tests.flows.model_server import ModelServer
from tests.web.pages import button, field, retype


@pytest.fixture
def api(app, server):
    """The browser has the owner's token too."""
    owner = FlowApi(server)
    app.open(f"flows#token={owner.token}")
    return owner


def saved_files(app, api):
    return api.get(f"/flows/{app.page.url.split('/flows/')[1].split('?')[0]}")["content"]["text"]


def pick(app, part):
    button(field(app.page, "Graph"), part).click()


def test_a_flow_from_the_template_is_edited_tested_and_restored(app, api, name):
    page = app.page
    app.click("Create flow")
    field(app.dialog, "Name").fill(name)
    app.submit("Create")
    expect(field(page, "Graph").get_by_role("button")).to_have_text(
        ["Inputs", "line_process", "aggregate", "Outputs"]
    )
    app.click("Hide description")
    expect(field(page, "Description of prediction")).to_have_count(0)
    app.click("Show description")
    field(page, "Description of prediction").fill("<b>The guess</b>")
    pick(app, "line_process")
    code = "from evalog import tool\n@tool\ndef size(groundtruth, prediction): return len(prediction)\n"
    retype(field(page, "line_process.py"), code)
    app.click("Test")
    field(app.dialog, "prediction").fill("four")
    app.click("Run test")
    expect(field(app.dialog, "Result")).to_contain_text("Outputsscore 4Metricsaccuracy 4")
    app.submit("Close")
    page.on("dialog", lambda asked: asked.accept())
    page.reload()
    field(page, "Message").fill("Count letters")
    app.save()
    files = saved_files(app, api)
    assert files["line_process.py"] == code
    assert yaml.safe_load(files["flow.dag.yaml"])["inputs"]["prediction"]["description"] == "<b>The guess</b>"
    app.choose("Version 2", "Created from the template")
    app.click("Restore this version")
    expect(button(page, "Version 3")).to_be_visible()
    assert "casefold" in saved_files(app, api)["line_process.py"]


def test_structured_edits_keep_the_rest_of_the_yaml(app, api, name):
    page, content = app.page, answering()
    rest = "environment_variables:\n  BIG: 9007199254740993 # stays\n  RATIO: 1.0\n"
    content["text"]["flow.dag.yaml"] += rest
    app.open(f"flows/{api.create(name, content=content)}")
    field(page, "Name of input").fill("query")
    app.click("Add input")
    field(page, "Type of input").select_option("int")
    field(page, "Default of input").fill("3")
    for node in ("total", "spare"):
        app.click("Add node")
        field(app.dialog, "Name").fill(node)
        app.submit("Add")
    app.click("Remove node")
    pick(app, "total")
    field(page, "Aggregation").check()
    app.click("Add input")
    field(page, "Value of input").fill("${missing.output}")
    app.expect_text("the flow has no node 'missing'")
    field(page, "Value of input").fill("${reply.output}")
    pick(app, "reply")
    field(page, "Node type").select_option("llm")
    expect(field(page, "reply.jinja2")).to_contain_text("question: {{ question }}")
    retype(field(page, "reply.jinja2"), "user:\n{{ question }}?")
    pick(app, "Outputs")
    app.click("Add output")
    field(page, "Value of output").fill("${inputs.input}")
    field(page, "Direction of output").select_option("lower")
    app.click("Files")
    app.click("spare.py")
    app.click("Remove file")
    app.click("Add file")
    field(app.dialog, "Path").fill("notes.txt")
    app.submit("Add")
    app.save()

    files = saved_files(app, api)
    assert sorted(files) == ["flow.dag.yaml", "notes.txt", "reply.jinja2", "reply.py", "total.py"]
    assert files["reply.jinja2"] == "user:\n{{ question }}?"
    text = files["flow.dag.yaml"]
    assert (text[:22], text[-len(rest) :]) == ("# Answers a question.\n", rest)
    flow = yaml.safe_load(text)
    assert flow["inputs"] == {
        "query": {"type": "string", "description": "What the customer asked."},
        "input": {"type": "int", "default": 3},
    }
    assert flow["outputs"]["output"] == {
        "type": "object",
        "reference": "${inputs.input}",
        "direction": "lower",
    }
    assert [
        (each["name"], each["type"], each["inputs"], each.get("aggregation")) for each in flow["nodes"]
    ] == [
        ("reply", "llm", {"question": "${inputs.query}"}, None),
        ("total", "python", {"input": "${reply.output}"}, True),
    ]


def test_a_save_on_a_stale_version_loses_nothing(app, api, name):
    flow_id = api.create(name, content=answering())
    app.open(f"flows/{flow_id}?part=node:reply")
    retype(field(app.page, "reply.py"), "# mine")
    theirs = {"text": answering("return 'theirs'")["text"] | {"notes.txt": "also theirs"}}
    api.post(f"/flows/{flow_id}/versions", base_version=1, content=theirs)
    app.click("Save changes")
    expect(app.dialog).to_contain_text("return 'theirs'")
    app.submit("Save mine as version 3")
    assert saved_files(app, api) == theirs["text"] | {"reply.py": "# mine"}
    retype(field(app.page, "reply.py"), "# second thoughts")
    app.click("Discard")
    app.submit("Discard changes")
    expect(field(app.page, "reply.py")).to_have_text("# mine")


def test_a_gallery_flow_is_cloned_shared_and_deleted(app, api, server, name):
    field(app.page, "Search flows").fill("gallery/fluency")
    expect(field(app.page, "Gallery").get_by_role("listitem")).to_have_count(1)
    app.follow("View details")
    expect(field(app.page, "Description of answer")).not_to_be_editable()
    app.click("Clone")
    field(app.dialog, "Name").fill(name)
    app.submit("Clone")
    expect(button(app.page, "Version 1")).to_be_visible()
    assert saved_files(app, api) == api.get("/flows/gallery-fluency")["content"]["text"]
    app.choose("More actions", "Share")
    app.expect_text("Everyone on this server can now see it")
    assert name in [each["name"] for each in FlowApi(server, {}).get("/flows")]
    app.choose("More actions", "Delete")
    app.submit("Delete")
    assert name not in [each["name"] for each in api.get("/flows")]


def test_a_folder_is_uploaded_downloaded_and_uploaded_as_an_archive(app, api, name, tmp_path):
    (folder := tmp_path / name).mkdir()
    for path, text in (answering()["text"] | {".env": "KEY=1"}).items():
        (folder / path).write_text(text)
    app.click("Upload")
    field(app.dialog, "Folder").set_input_files(folder)
    app.submit("Upload")
    with app.page.expect_download() as download:
        app.choose("More actions", "Download")
    download.value.save_as(archive := tmp_path / f"{name}_again.zip")
    with zipfile.ZipFile(archive) as zipped:
        assert zipped.read("flow.dag.yaml").decode() == ANSWER_YAML
    app.open("flows?dialog=upload")
    field(app.dialog, "Or a zip archive").set_input_files(archive)
    app.submit("Upload")
    expect(app.page.get_by_role("heading", name=f"{name}_again")).to_be_visible()
    assert saved_files(app, api) == answering()["text"]


def test_the_wizard_runs_a_variant_with_two_evaluations(app, api, name):
    questions = add_questions(evalog.create_dataset(name))
    questions.merge_records([{"inputs": {"question": "later"}}])
    truths = evalog.create_dataset(f"{name}_truths")
    truths.merge_records(
        {"inputs": {"question": each}, "expectations": {"label": each * 2}} for each in "abc"
    )
    flow, content = yaml.safe_load(ANSWER_YAML), answering()
    once = flow["nodes"][0]
    variants = {"once": {"node": once}, "twice": {"node": once | {"source": {"path": "twice.py"}}}}
    flow["nodes"] = [{"name": "reply", "use_variants": True}]
    flow["node_variants"] = {"reply": {"default_variant_id": "once", "variants": variants}}
    content["text"] |= {
        "flow.dag.yaml": yaml.dump(flow),
        "twice.py": answering("return question * 2")["text"]["reply.py"],
    }
    api.create(f"{name}_exact")
    app.open(f"flows/{api.create(name, content=content)}")
    app.click("Evaluate")
    field(app.dialog, "Run name").fill("<i>nightly</i>")
    field(app.dialog, "Tags").fill("team=cx")
    app.click("Next")
    field(app.dialog, "Dataset").select_option(label=name)
    field(app.dialog, "Version or label").fill("1")
    field(app.dialog, "Variant").select_option("${reply.twice}")
    expect(field(app.dialog, "question")).to_have_value("${data.question}")
    app.click("Next")
    field(app.dialog, f"{name}_exact").check()
    field(app.dialog, "gallery/fluency").check()
    app.click("Next")
    exact = field(app.dialog, f"{name}_exact")
    expect(exact).to_contain_text("The right answer.")
    expect(field(exact, "prediction")).to_have_value("${run.outputs.answer}")
    field(exact, "Ground truth from").select_option(label=truths.name)
    expect(exact.locator("datalist option[value='${data.label}']")).to_have_count(1)
    field(exact, "groundtruth").fill("${data.lable}")
    with ModelServer(lambda request: "Score: 4") as model:
        app.click("New connection")
        field(app.dialog, "Name").fill(name)
        field(app.dialog, "Base URL").fill(model.url)
        app.submit("Save")
        field(app.dialog, "Model or deployment").fill("tiny")
        app.click("Next")
        app.click("Submit")
        expect(app.dialog.get_by_role("alert")).to_contain_text("${data.lable}, but there is no such column")
        assert evalog.search_runs(dataset=name) == []
        app.click("Back")
        field(exact, "groundtruth").fill("${data.label}")
        app.click("Next")
        app.submit("Submit")
        app.expect_rows("aa", "bb", "cc")
        run = ended(evalog.get_run(app.page.url.rsplit("/", 1)[1]))
        evaluations = evaluations_of(run, 2)
    assert (run.name, run.tags["team"], run.info.experiment) == ("<i>nightly</i>", "cx", name)
    assert evaluations[f"{name}_exact"].metrics == {"accuracy": 1}
    assert evaluations["gallery/fluency"].metrics["gpt_fluency"] == 4
    assert {request.body["model"] for request in model.requests} == {"tiny"}


def test_connections_are_created_edited_and_deleted(app, api, name):
    app.follow("Connections")
    app.click("Create connection")
    field(app.dialog, "Name").fill(name)
    field(app.dialog, "Type").select_option("custom")
    for key, value in (("password", "a-long-secret"), ("region", "north")):
        app.click("Add key")
        field(app.dialog, "Key").last.fill(key)
        field(app.dialog, "Value").last.fill(value)
    field(app.dialog, "Secret").last.uncheck()
    app.submit("Save")
    row = app.page.get_by_role("row").filter(has_text=name)
    button(row, "Edit").click()
    field(app.dialog, "Value").last.fill("south")
    app.submit("Save")
    expect(row).to_contain_text("region: south")
    assert evalog.get_connection(name).secrets == ["password"]
    assert "a-long-secret" not in app.page.content()
    button(row, "Delete").click()
    app.submit("Delete")
    assert name not in [each.name for each in evalog.list_connections()]


def test_without_the_token_the_page_says_so_and_hides_private_flows(app, server, name):
    FlowApi(server).create(name)
    app.open("flows")
    app.expect_text("needs the owner")
    expect(field(app.page, "Gallery")).to_contain_text("f1_score")
    expect(field(app.page, "Your flows, and shared ones")).not_to_contain_text(name)
