"""The list of datasets, creating and deleting them, and their details."""

import subprocess
import sys

import pytest
from playwright.sync_api import expect

import evalog
from tests.web.pages import button, field, upload


def test_the_list_is_searched_sorted_and_deleted_from(app, name):
    for table in ("b", "c", "a"):
        evalog.create_dataset(f"{name}-{table}", experiment=name)
    evalog.create_dataset(f"{name}-elsewhere")
    evalog.get_dataset(f"{name}-c").merge_records([{"inputs": {"n": 1}}])
    app.open("")
    names = field(app.page, "dataset list").locator(".dataset-name")
    expect(names).to_have_text([f"{name}-{table}" for table in "cab"])
    app.choose("Sort datasets", "Name")
    expect(names).to_have_text([f"{name}-{table}" for table in "abc"])
    field(app.page, "Search by name").fill("-B")
    expect(names).to_have_text([f"{name}-b"])

    app.click(f"Delete {name}-b")
    app.submit("Delete")
    expect(names).to_have_count(0)
    assert {each.name for each in evalog.search_datasets(experiment=name)} == {f"{name}-a", f"{name}-c"}


def test_the_divider_drags_and_folds(app, ds):
    app.open_dataset(ds)
    pane, divider = field(app.page, "dataset list"), app.page.get_by_role("separator")
    divider.hover(position={"x": 3, "y": 100})
    app.page.mouse.down()
    app.page.mouse.move(pane.bounding_box()["x"] + 400, 300)
    app.page.mouse.up()
    expect(pane).to_have_css("width", "400px")
    divider.press("ArrowLeft")
    app.click("Hide the dataset list")
    expect(pane).to_be_hidden()
    app.page.reload()
    app.click("Show the dataset list")
    expect(pane).to_have_css("width", "380px")


def test_a_dataset_is_created_in_a_schema(app, ds, name):
    app.open_dataset(ds)
    app.click("Create dataset")
    field(app.dialog, "Schema").select_option(f"main.{name}")
    field(app.dialog, "Table name").fill("golden")
    expect(field(app.dialog, "Full name")).to_have_text(f"main.{name}.golden")
    app.click("Create")
    expect(app.dialog.get_by_role("alert")).to_contain_text("already")
    field(app.dialog, "Table name").fill("a.b")
    expect(button(app.dialog, "Create")).to_be_disabled()

    app.page.keyboard.press("Escape")
    app.click("Keep editing")
    expect(field(app.dialog, "Table name")).to_have_value("a.b")
    field(app.dialog, "Schema").select_option(label="New schema…")
    field(app.dialog, "New schema").fill(f"{name}.fresh")
    field(app.dialog, "Table name").fill("silver")
    app.submit("Create")
    app.expect_text("No records yet")
    created = evalog.get_dataset(f"{name}.fresh.silver").info()
    assert (created.experiments, created.source) == ([name], "web")
    assert app.page.url.endswith(created.dataset_id)


def test_a_file_is_previewed_mapped_and_imported(app, name):
    app.open("datasets")
    app.click("Create a dataset")
    field(app.dialog, "Table name").fill(name)
    upload(app, "bad.jsonl", '{"inputs": {"q": 1}}\n{"inputs": 5}\n')
    expect(app.dialog.get_by_role("alert")).to_contain_text("bad.jsonl, line 2")
    expect(button(app.dialog, "Create")).to_be_disabled()

    upload(app, "tickets.csv", "\ufeffSubject,Fix,Team,Label\nLate,Refund,ops,x\n007,Resend,cx,y\n")
    expect(field(app.dialog, "Label")).to_have_value("expectations")
    for column, target in {"Fix": "Expectations", "Team": "Tags", "Label": "Leave out"}.items():
        field(app.dialog, column).select_option(label=target)
    expect(app.dialog.get_by_role("row").nth(1).get_by_role("cell")).to_have_text(
        ["subject Late", "fix Refund", "team ops"]
    )
    app.submit("Create")
    app.expect_rows("Late", "007")
    assert [(r.inputs, r.expectations, r.tags) for r in evalog.get_dataset(f"main.default.{name}")] == [
        ({"subject": "Late"}, {"fix": "Refund"}, {"team": "ops"}),
        ({"subject": "007"}, {"fix": "Resend"}, {"team": "cx"}),
    ]


def test_an_exported_sheet_comes_back_as_edits(app, ds):
    app.open_dataset(ds)
    with app.page.expect_download() as download:
        app.choose("Export", "CSV")
    assert download.value.suggested_filename == f"{ds.name}@1.csv"
    sheet = download.value.path().read_text()
    app.click("Import")
    upload(app, "edited.csv", sheet.replace("Can I pay later?", "Can I pay in parts?"))
    app.submit("Import")
    app.expect_rows("Where is my order?", "Can I pay in parts?", "Do you sell tents?")
    assert (ds.versions()[-1].updated, ds.versions()[-1].added) == (1, 0)

    app.click("Import")
    upload(app, "stale.csv", sheet.replace("Can I pay later?", "Can I pay never?"))
    conflicts = app.dialog.get_by_role("region", name="Conflicts")
    expect(conflicts).to_contain_text("Line 3 “Can I pay in parts?” was changed")
    expect(button(app.dialog, "Import")).to_be_disabled()
    assert ds.version == 2


def test_details_lead_to_the_namespace_and_to_deletion(app, ds, name):
    evalog.create_dataset(f"main.{name}.neighbour")
    app.open_dataset(ds)
    app.click("Show details")
    facts = {"Name": ds.name, "ID": ds.dataset_id, "Created": "by tester", "Last updated": "by tester"}
    for term, value in (facts | {"Source": "sdk"}).items():
        expect(app.dialog.locator(f"dt:text-is('{term}') + dd")).to_contain_text(value)
    app.follow(f"main.{name}")
    expect(app.page.get_by_role("table").get_by_role("link")).to_have_text(
        [f"main.{name}.neighbour", ds.name]
    )

    app.follow(ds.name)
    app.click("Show details")
    app.click("Delete dataset")
    app.submit("Delete")
    with pytest.raises(evalog.NotFoundError):
        evalog.get_dataset(ds.name)
    expect(app.page).to_have_url(f"{app.home}/datasets/{ds.dataset_id}")
    app.click("Bring it back")
    app.submit("Bring it back")
    expect(button(app.page, "Edit inputs")).to_have_count(3)


def test_a_deleted_dataset_is_found_read_and_brought_back_under_a_new_name(app, ds, name):
    old_name = ds.name
    evalog.delete_dataset(old_name)
    evalog.create_dataset(old_name, experiment=name)
    app.open("datasets")
    app.expect_text("No records yet")
    app.click("Deleted (1)")
    app.page.get_by_role("link", name="3 records").click()
    app.expect_rows("Where", "Can I", "Do you")
    expect(button(app.page, "Add record")).to_have_count(0)
    app.click("Bring it back")
    app.expect_text("Another dataset has this name now")
    expect(button(app.dialog, "Bring it back")).to_be_disabled()
    field(app.dialog, "Name").fill(f"{old_name}_2026")
    app.submit("Bring it back")
    expect(field(app.page, "dataset list").get_by_role("link")).to_have_count(2)
    assert evalog.get_dataset(f"{old_name}_2026").dataset_id == ds.dataset_id


@pytest.mark.parametrize("stored", [{"outputs": "red"}, {}], ids=["stored outputs", "no outputs"])
def test_the_copied_snippet_evaluates_the_dataset(app, name, stored, tmp_path, monkeypatch):
    dataset = evalog.create_dataset(f"{name} a'b\"c/\\d é", experiment=name)
    dataset.merge_records(
        {"inputs": {"q": truth}, "expectations": {"expected_response": truth}, **stored}
        for truth in ("Your app's answer", "red")
    )
    app.open_dataset(dataset)
    app.click("Run an evaluation")
    app.click("Copy the snippet")
    app.expect_text("Copied")
    script = tmp_path / "snippet.py"
    script.write_text(app.page.evaluate("navigator.clipboard.readText()"), encoding="utf-8")
    with monkeypatch.context() as bare:
        bare.delenv("EVALOG_URL")
        result = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "'f1_score/mean': 0.5" in result.stdout
    [run] = evalog.search_runs(dataset=dataset.name)
    assert (run.status, run.dataset_version) == ("completed", 1)
