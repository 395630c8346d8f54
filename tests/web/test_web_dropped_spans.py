"""The Traces tab says when traces are missing."""

from playwright.sync_api import expect


def test_the_traces_tab_says_how_many_spans_were_dropped(app, server, name):
    server.request(
        "POST", "/api/v1/dropped-spans", json={"report_id": name, "experiment": name, "count": 1200}
    )
    app.open("traces")
    expect(app.page.get_by_text("apps have dropped 1,200 spans in all")).to_be_visible()
