"""The Dashboard and Alerts tabs."""

import re
import signal
import time

import pytest
from playwright.sync_api import expect

import evalog
from evalog.schemas.api.owner import TOKEN_FILE
from tests.monitoring.monitoring_kit import webhook_receiver
from tests.support.processes import Server, new_clickhouse
from tests.support.spans import chat_trace, send
from tests.web.pages import App, button, field, retype


def panel(app, title):
    return app.page.get_by_role("region", name=title, exact=True)


def expect_figure(app, title, text):
    expect(panel(app, title).locator(".panel-figure strong")).to_have_text(text)


def expect_freshness(app, text):
    expect(field(app.page, "Freshness")).to_have_text(text)


@pytest.fixture
def traffic(server, name):
    now = time.time()
    send(
        server,
        name,
        chat_trace("Earlier", latency_ms=100, start=now - 3000, root={"tier": "gold"}),
        chat_trace("Broken", latency_ms=900, start=now - 60, model="<b>other</b>", error=True),
    )


def test_it_updates_by_itself_and_follows_range_filter_and_group(app, server, name, traffic):
    app.open("datasets")
    app.follow("Dashboard")
    expect_freshness(app, "Live")
    expect_figure(app, "Latency", "900 ms")
    send(server, name, chat_trace("New"))
    expect_figure(app, "Traffic", "3")
    legend = panel(app, "Traffic").get_by_role("listitem")
    field(app.page, "Group by").select_option("model")
    expect(legend).to_have_text(["<b>other</b>", "gpt-4o-mini"])
    field(app.page, "Group by").select_option("attributes.tier")
    expect(legend).to_have_text(["(none)", "gold"])
    field(app.page, "Time range").select_option("15m")
    expect_figure(app, "Traffic", "2")
    app.filter("error = true")
    expect_figure(app, "Traffic", "1")
    app.page.reload()
    expect_figure(app, "Traffic", "1")
    app.filter("modle = 'x'")
    expect(app.page.get_by_role("alert")).to_contain_text("the nearest is 'model'")
    expect(panel(app, "Traffic")).to_have_count(0)


def test_a_point_opens_what_is_behind_it(app, traffic, ds):
    run = evalog.evaluate(data=ds, scorers=[evalog.scorer(name="said")(lambda outputs: bool(outputs))])
    app.open("dashboard")
    panel(app, "Traffic").get_by_role("application").click(position={"x": 80, "y": 60})
    app.expect_rows("Earlier")
    app.page.go_back()
    panel(app, "Traffic").get_by_role("application").focus()
    for key in ("ArrowLeft", "ArrowRight", "Enter"):
        app.page.keyboard.press(key)
    app.expect_rows("Broken")
    app.page.go_back()
    panel(app, "Dataset growth").get_by_role("application").click()
    expect(app.page).to_have_url(re.compile(f"/datasets/{ds.dataset_id}/history"))
    app.page.go_back()
    chart = panel(app, "Runs: said/mean").get_by_role("application")
    chart.hover()
    expect(chart.get_by_role("status")).to_contain_text(f"{ds.name}v1")
    chart.click()
    expect(app.page).to_have_url(re.compile(f"{app.home}/runs/{run.id}"))


def test_add_edit_and_remove_a_panel(app, name, traffic):
    app.open("dashboard")
    app.click("Add panel")
    field(app.dialog, "Title").fill("<i>Slowest</i>")
    field(app.dialog, "Metric").select_option("latency_ms")
    field(app.dialog, "Aggregate").select_option("max")
    app.submit("Save")
    expect_figure(app, "<i>Slowest</i>", "900 ms")
    app.choose("Panel actions", "Edit")
    retype(field(app.dialog, "Filter"), "error = false ")
    field(app.dialog, "Chart").select_option("bar")
    app.submit("Save")
    expect_figure(app, "<i>Slowest</i>", "100 ms")
    assert [(each.settings.filter, each.settings.chart) for each in evalog.list_panels(name)] == [
        ("error = false", "bar")
    ]
    app.choose("Panel actions", "Remove")
    app.submit("Remove")
    expect(panel(app, "<i>Slowest</i>")).to_have_count(0)


def test_many_groups_have_a_readable_legend_and_rates_are_not_stacked(app, server, name):
    start = time.time() - 60
    traces = [
        chat_trace("q", start=start, error=at > 0, root={"user.id": f"returning-customer-{at % 10}"})
        for at in range(10)
    ]
    trace_ids = send(server, name, *traces)
    for at in range(13):
        evalog.log_feedback(trace_ids[0], f"f{at:02}", 1)
    evalog.add_panel(name, "Rate", "error_rate", chart="bar")
    app.page.set_viewport_size({"width": 1280, "height": 800})
    app.open("dashboard?range=15m&group=user_id")
    expect(app.page.get_by_role("note")).to_contain_text("Not shown: f12")
    expect_figure(app, "Rate", "90%")
    legend = panel(app, "Rate").get_by_role("listitem")
    expect(legend).to_have_text([*(f"returning-customer-{at}" for at in range(1, 9)), "Other"])
    # Traffic keeps the customers 0 to 7, and each has the same colour in both.
    swatches = [
        panel(app, title).get_by_title("returning-customer-1").locator("i") for title in ("Rate", "Traffic")
    ]
    assert swatches[0].get_attribute("style") == swatches[1].get_attribute("style")
    is_whole = """item => item.lastChild.scrollWidth <= item.lastChild.clientWidth && item.offsetHeight < 20
        && item.getBoundingClientRect().bottom <= item.closest("section").getBoundingClientRect().bottom"""
    assert all(item.evaluate(is_whole) for item in legend.all())
    # Stacked, Other would be on top. On its own it is at 50%, under the rest.
    chart = panel(app, "Rate").get_by_role("application")
    chart.hover(position={"x": 200, "y": 5})
    expect(chart.get_by_role("status").locator(".row:not(.muted)")).to_have_text("returning-customer-1100%")
    panel(app, "Traffic").get_by_role("application").click(position={"x": 200, "y": 5})
    expect(app.rows).to_have_count(2)


def test_the_list_shows_a_failing_webhook_and_why_an_alert_fires_with_no_data(app, server, name):
    elsewhere = evalog.create_alert(
        name, "errors", ">", 1, experiment=evalog.create_experiment(name + "2").name
    )
    with webhook_receiver() as receiver:
        receiver.status = 500
        alert = evalog.create_alert("quiet", "traces", "<", 1, experiment=name, webhook=receiver.url)
        app.open(f"alerts#token={(server.data_dir / TOKEN_FILE).read_text().strip()}")
        row = app.page.get_by_role("row").filter(has_text="quiet")
        expect(row).to_contain_text("No data in the last 5m, which counts as 0.")
        expect(row).to_contain_text("Not deliveredThe webhook answered 500. It will be tried again.")
        app.page.set_viewport_size({"width": 390, "height": 800})
        app.page.reload()
        for part in (button(row, "More actions"), app.page.get_by_role("link", name="Alerts", exact=True)):
            expect(part).to_be_in_viewport(ratio=0.9)
        receiver.status = 200
        alert.update(window="10m")
        expect(row).to_contain_text("Webhook: Delivered")
    app.click("Create alert")
    field(app.dialog, "Name").fill(name)
    field(app.dialog, "Threshold").fill("7")
    app.submit("Save")
    expect(app.page.get_by_role("row").filter(has_text=name)).to_contain_text("error_rate > 7% over 5m")
    created = evalog.get_alert(f"{name}/{name}")
    assert created.settings.threshold == 0.07
    for each in (elsewhere, alert, created):
        each.delete()


def test_lag_and_a_lost_connection_show_and_pass(browser, tmp_path, name, monkeypatch):
    listener = new_clickhouse(tmp_path / "clickhouse").start()
    server = Server(tmp_path, clickhouse=listener.url)
    monkeypatch.setenv("EVALOG_URL", server.url)
    try:
        server.start()
        app = App(browser.new_page(base_url=server.url), evalog.create_experiment(name))
        app.open("dashboard")
        expect_freshness(app, "Live")
        for process, shown in ((listener.process, "Lagging"), (server.process, "Reconnecting…")):
            process.send_signal(signal.SIGSTOP)
            expect_freshness(app, shown)
            app.expect_text("These numbers are not live")
            expect(app.page.locator(".panels")).to_have_css("opacity", "0.5")
            process.send_signal(signal.SIGCONT)
            expect_freshness(app, "Live")
        server.stop()
        expect_freshness(app, "Reconnecting…")
        send(server.start(), name, chat_trace("q"))
        expect_figure(app, "Traffic", "1")
        expect_freshness(app, "Live")
    finally:
        server.kill()
        listener.kill()


def test_create_follow_edit_pause_and_delete_an_alert(app, server, name, traffic):
    token = (server.data_dir / TOKEN_FILE).read_text().strip()
    row = app.page.get_by_role("row").filter(has_text=name)
    with webhook_receiver() as receiver:
        app.open("alerts")
        app.click("Create alert")
        field(app.dialog, "Name").fill(name)
        field(app.dialog, "Threshold").fill("50")
        expect(field(app.dialog, "Webhook URL")).to_be_disabled()
        app.expect_text("A webhook needs the owner")
        app.page.evaluate("token => { location.hash = `token=${token}` }", token)
        field(app.dialog, "Webhook URL").fill(receiver.url)
        app.submit("Save")
        expect(row).to_contain_text("Firing")
        button(row, "History").click()
        expect(app.dialog.get_by_role("row").last).to_contain_text(
            "Fired100%error_rate > 50% over 5mDelivered"
        )
        assert [call["state"] for call in receiver.calls] == ["firing"]
    app.click("Close")
    app.follow("Dashboard")
    app.page.get_by_role("link", name=re.compile("firing")).click()

    def act(item):
        button(row, "More actions").click()
        app.page.get_by_role("menuitem", name=item).click()

    act("Edit")
    expect(field(app.dialog, "Webhook URL")).to_have_value("")
    expect(field(app.dialog, "Threshold")).to_have_value("50")
    field(app.dialog, "Remove the webhook").check()
    field(app.dialog, "Fires when").select_option("Below")
    field(app.dialog, "Recovers after").select_option("0s")
    app.submit("Save")
    expect(row).to_contain_text(re.compile("OKerror_rate < 50%.*Nobody"))
    for item, state in (("Pause", "Paused"), ("Resume", "OK")):
        act(item)
        expect(row.get_by_text(state, exact=True)).to_be_visible()
    act("Delete")
    app.submit("Delete")
    expect(row).to_have_count(0)
