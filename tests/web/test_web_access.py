"""Signing in, managing access, and what a reader is offered."""

import pytest
from playwright.sync_api import expect

import evalog
from tests.access.access_kit import new_user, owner_of
from tests.support.processes import Server
from tests.support.spans import chat_trace, send
from tests.web.pages import App, button, field


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("guarded"))
    try:
        yield server.start("--require-login")
    finally:
        server.kill()


@pytest.fixture
def server(guarded, no_outside_settings):
    with owner_of(guarded):
        yield guarded


@pytest.fixture
def editor(server, name):
    return new_user(server, f"write namespace main.{name}", f"read experiment {name}")


def leave_an_edit(app, ds, user):
    app.open_dataset(ds, f"#token={user.token}")
    app.edit(app.row("pay later"), "expectations", '{"expected_response": "Half a thought"}')


def stored_in(page):
    return page.evaluate("JSON.stringify([{...localStorage}, {...sessionStorage}])")


def expect_none_of(page, *controls):
    for control in controls:
        expect(button(page, control)).to_have_count(0)


def sign_in(app, token):
    field(app.page, "Token").fill(token)
    app.click("Sign in")


def test_the_owner_admits_a_reader_who_can_change_nothing_and_is_then_shut_out(app, server, ds):
    page, owner = app.page, owner_of(server)
    page.goto("/access")
    sign_in(app, "mistyped")
    app.expect_text("The token is not this server's")
    sign_in(app, owner.token)
    app.click("Create token")
    field(app.dialog, "Name").fill("ana")
    button(app.dialog, "Create").click()
    token = field(page, "New token").input_value()
    app.submit("Close")
    app.follow("Grants")
    app.click("Add grant")
    field(app.dialog, "To").fill("ana")
    field(app.dialog, "Name").fill(ds.name.rpartition(".")[0])
    app.submit("Grant")
    app.follow("Audit")
    expect(page.locator("tbody tr")).to_contain_text(["Added a grant", "Created a token"])
    app.choose("owner", "Sign out")

    sign_in(app, token)
    app.expect_rows("Where is my order?", "Can I pay later?", "Do you sell tents?")
    app.expect_text("Read-only for you")
    expect_none_of(page, "Create dataset", "Add record", "Import", "Edit inputs", f"Delete {ds.name}")
    expect(field(page, "Experiment").get_by_role("link")).to_have_text(["Datasets", "Flows", "Connections"])
    app.open("traces")
    app.expect_text("lacks read on the experiment")
    app.follow("Access")
    expect(button(page, "Create token")).to_have_count(0)
    app.click("Revoke")
    button(app.dialog, "Revoke").click()
    app.expect_text("Sign in to evalog")
    assert page.evaluate("localStorage.getItem('evalog.token')") is None


def test_a_reader_is_offered_no_change_on_any_page(app, server, ds, name):
    [trace_id] = send(owner_of(server), name, chat_trace("Is it waterproof?"))
    evalog.create_capture_rule(name, dataset=ds.name, experiment=name, sample_rate=0)
    evalog.create_alert(name, "error_rate", ">", 0.5, experiment=name)
    reader = new_user(server, f"read namespace main.{name}", f"read experiment {name}")
    at = f"datasets/{ds.dataset_id}"
    pages = {
        f"{at}/history?dialog=restore": (
            "First questions",
            "New experiment",
            "Restore",
            "Labels",
            "Run an evaluation",
        ),
        f"{at}?dialog=details": ("Dataset details", "Delete dataset"),
        "traces": ("Is it waterproof?", "Create rule", "Add to dataset"),
        f"traces?trace={trace_id}": ("Nobody has judged", "Add to dataset", "Good"),
        "rules?dialog=rule": (
            "Active",
            "Create rule",
            "Pause",
            "Backfill",
            "More actions",
            "Create scoring rule",
        ),
        "flows": ("View details", "Create flow", "Upload", "Clone"),
        "connections": ("needs the right admin", "Create connection"),
        "dashboard": ("Each point is", "Add panel"),
        "alerts": ("Never fired", "Create alert", "More actions"),
    }
    app.open(f"{at}#token={reader.token}")
    for path, (shown, *absent) in pages.items():
        app.open(path)
        app.expect_text(shown)
        expect_none_of(app.page, *absent)
    reader.grant(f"write experiment {name}")
    app.page.reload()
    expect(button(app.page, "More actions")).to_be_visible()


def test_create_on_a_namespace_is_enough_to_create(app, server, ds, name):
    def create(table):
        app.click("Create dataset")
        field(app.dialog, "Table name").fill(table)
        app.submit("Create")
        app.expect_text("No records yet")

    app.page.goto(f"/#token={new_user(server, f'create namespace empty.{name}').token}")
    create("first")
    assert evalog.get_dataset(f"empty.{name}.first").info().experiments == ["Default"]

    app.open_dataset(ds, f"#token={new_user(server, f'create namespace main.{name}').token}")
    create("second")
    assert evalog.get_dataset(f"main.{name}.second").info().experiments == [name]
    expect(button(app.page, f"Delete main.{name}.second")).to_have_count(1)
    expect_none_of(app.page, f"Delete {ds.name}")


def test_a_stale_link_keeps_the_sign_in_whose_name_new_records_get(app, server, ds, editor):
    app.page.add_init_script("localStorage.setItem('evalog.user', '\"somebody else\"')")
    stale = new_user(server)
    stale.revoke()
    leave_an_edit(app, ds, editor)
    app.open_dataset(ds, f"#token={stale.token}")
    app.expect_text("The token in the link was not used: the token is revoked")
    app.click("Add record")
    app.edit(app.rows.first, "inputs", '{"question": "Is it waterproof?"}')
    app.save()
    assert ds.records()[3].source == {"human": {"user_name": editor.name}}
    assert ds.records()[1].expectations == {"expected_response": "Half a thought"}


def test_signing_out_holds_in_every_tab(app, ds, editor, name):
    experiment = evalog.create_experiment(name)
    other, away = (App(app.page.context.new_page(), experiment) for _ in range(2))
    for tab in (app, other, away):
        leave_an_edit(tab, ds, editor)
    away.page.on("dialog", lambda asked: asked.accept())
    away.page.goto("/healthz")
    app.choose(editor.name, "Sign out")
    app.click("Discard and sign out")
    other.expect_text("You signed out in another tab")
    away.page.go_back()
    for tab in (app, other, away):
        tab.expect_text("Sign in to evalog")
        assert "Half a thought" not in stored_in(tab.page)
        assert editor.token not in stored_in(tab.page)
    sign_in(app, editor.token)
    other.expect_rows("Where", "Can I pay later?Add ground truth", "Do you")
    assert ds.version == 1


@pytest.mark.parametrize("ending", ["revocation", "another's link"])
def test_the_next_person_inherits_no_edit(app, server, ds, editor, name, ending):
    successor = new_user(server, f"write namespace main.{name}")
    leave_an_edit(app, ds, editor)
    if ending == "revocation":
        editor.revoke()
        app.expect_text(
            "You were signed out: the token is revoked. This tab has discarded any unsaved edits."
        )
        assert "Half a thought" not in stored_in(app.page)
        sign_in(app, successor.token)
    else:
        app.open_dataset(ds, f"#token={successor.token}")
    expect(button(app.page, successor.name)).to_be_visible()
    app.expect_rows("Where", "Can I pay later?Add ground truth", "Do you")
    assert "Half a thought" not in stored_in(app.page)


def test_edits_wait_for_someone_whose_token_has_expired(app, ds, editor):
    leave_an_edit(app, ds, editor)
    expired = evalog.create_token(editor.name, expires_in="0.001s").token
    # The page's next request finds the token expired, as if time had passed.
    app.page.route(
        "**/api/v1/experiments?",
        lambda route: route.continue_(headers=route.request.headers | {"authorization": f"Bearer {expired}"}),
        times=1,
    )
    app.expect_text("the token is expired. Sign in again to keep any unsaved edits.")
    sign_in(app, evalog.create_token(editor.name).token)
    app.save()
    assert ds.records()[1].expectations == {"expected_response": "Half a thought"}
