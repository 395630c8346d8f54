"""A browser tab on a real server, with an experiment of its own."""

import pytest
from playwright.sync_api import expect, sync_playwright

import evalog
from tests.web.browser import launch
from tests.web.pages import App

expect.set_options(timeout=20_000)


# Playwright keeps an event loop running on this thread, which other tests must not inherit.
@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        chromium = launch(playwright)
        yield chromium
        chromium.close()


@pytest.fixture
def server(request, shared_servers, monkeypatch):
    """The embedded set-up, unless a test asks for another: the app cannot tell them apart."""
    shared = shared_servers(getattr(request, "param", "embedded"))
    monkeypatch.setenv("EVALOG_URL", shared.url)
    return shared


@pytest.fixture
def app(browser, server, name):
    """Any script error, breach of the Content-Security-Policy or request to another host fails the test."""
    context = browser.new_context(
        base_url=server.url,
        viewport={"width": 1440, "height": 900},
        permissions=["clipboard-read", "clipboard-write"],
        reduced_motion="reduce",
        timezone_id="UTC",
    )
    context.set_default_timeout(20_000)
    page, faults = context.new_page(), []
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("console", lambda said: "Content Security Policy" in said.text and faults.append(said.text))
    page.on("request", lambda sent: server.url in sent.url or faults.append(sent.url))
    yield App(page, evalog.create_experiment(name))
    context.close()
    assert faults == []


@pytest.fixture
def ds(server, name):
    dataset = evalog.create_dataset(f"main.{name}.golden", experiment=name)
    dataset.merge_records(
        [
            {
                "inputs": {"question": "Where is my order?"},
                "expectations": {"expected_response": "It ships today"},
                "outputs": "It ships today",
                "tags": {"topic": "shipping"},
            },
            {"inputs": {"question": "Can I pay later?"}},
            {"inputs": {"question": "Do you sell tents?"}, "expectations": {"expected_response": None}},
        ],
        message="First questions",
    )
    return dataset
