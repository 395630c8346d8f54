"""Signing in, managing access, and what a reader is offered."""

import pytest
from playwright.sync_api import expect

from tests.access.access_kit import owner_of
from tests.support.processes import Server
from tests.web.pages import button, field


@pytest.fixture
def server(tmp_path, no_outside_settings):
    guarded = Server(tmp_path)
    try:
        with owner_of(guarded.start("--require-login")):
            yield guarded
    finally:
        guarded.kill()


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
    for control in ("Create dataset", "Add record", "Import", "Edit inputs", f"Delete {ds.name}"):
        expect(button(page, control)).to_have_count(0)
    app.follow("Traces")
    app.expect_text("lacks read on the experiment")
    app.follow("Access")
    expect(button(page, "Create token")).to_have_count(0)
    app.click("Revoke")
    button(app.dialog, "Revoke").click()
    app.expect_text("Sign in to evalog")
    assert page.evaluate("localStorage.getItem('evalog.token')") is None
