"""The frame around the pages: experiments, themes, the token, and what shows when things go wrong."""

from playwright.sync_api import expect

import evalog
from tests.access.access_kit import new_user
from tests.web.pages import field


def test_an_experiment_is_created_and_opens_next_time(app, name):
    app.open("rules")
    app.click("New experiment")
    field(app.dialog, "Name").fill(f"{name}/2")
    app.submit("Create")
    expect(app.page.get_by_role("heading", level=1)).to_have_text(f"{name}/2")
    assert f"{name}/2" in [each.name for each in evalog.list_experiments()]
    app.follow(name)
    expect(app.page.get_by_role("heading", level=1)).to_have_text(name)
    app.page.goto("/")
    expect(app.page).to_have_title(f"{name} · evalog")


def test_the_theme_follows_the_system_until_one_is_chosen(app):
    app.page.emulate_media(color_scheme="dark")
    app.open("datasets")
    expect(app.page.get_by_role("main")).to_have_css("background-color", "rgb(21, 22, 25)")
    app.choose("Theme", "Light")
    app.page.reload()
    expect(app.page.get_by_role("main")).to_have_css("background-color", "rgb(255, 255, 255)")


def test_the_token_leaves_the_url_and_is_dropped_if_refused(app):
    sent = []
    app.page.on(
        "request", lambda each: "/api/" in each.url and sent.append(each.headers.get("authorization"))
    )
    app.open("datasets#token=from-an-old-link")
    app.expect_text("No datasets yet")
    assert (sent[0], sent[-1]) == ("Bearer from-an-old-link", None)
    assert "token" not in app.page.url
    assert app.page.evaluate("localStorage.getItem('evalog.token')") is None


def test_a_write_with_a_refused_token_is_not_made_without_one(app, server, ds):
    editor, revoked = new_user(server, "write namespace *"), new_user(server)
    revoked.revoke()
    app.open_dataset(ds, f"#token={editor.token}")
    app.edit(app.rows.first, "inputs", '{"question": "Half a thought"}')
    # The save is the first request to meet the revocation.
    refused = {"authorization": f"Bearer {revoked.token}"}
    app.page.route(
        "**/commits?", lambda route: route.continue_(headers=route.request.headers | refused), times=1
    )
    app.click("Save changes")
    app.expect_text("You were signed out: the token is revoked")
    app.expect_rows("Where", "Can I", "Do you")
    assert ds.version == 1


def test_wrong_addresses_say_so(app):
    app.page.goto("/no/such/page")
    app.expect_text("There is nothing at this address")
    app.open("datasets/d-unknown")
    expect(app.page.get_by_role("alert")).to_contain_text("d-unknown")


def test_an_outage_is_shown_and_costs_no_edit(app, ds):
    app.open_dataset(ds)
    app.edit(app.rows.first, "inputs", '{"question": "Typed before the outage"}')
    app.page.context.set_offline(True)
    app.click("Save changes")
    app.expect_text("The server cannot be reached")
    app.expect_text("this page may be out of date")
    app.page.context.set_offline(False)
    app.save()
    assert ds.records()[0].inputs == {"question": "Typed before the outage"}
