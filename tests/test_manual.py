"""The manual's examples that stand alone are run as a reader would run them, and its links are followed."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.processes import Server

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def test_examples_run(tmp_path, monkeypatch):
    examples = [
        example
        for page in PAGES
        for example in re.findall(r"```python\n(import evalog\n.*?)```", page.read_text("utf-8"), re.DOTALL)
    ]
    assert len(examples) >= 4
    server = Server(tmp_path)
    monkeypatch.setenv("EVALOG_URL", server.url)
    try:
        server.start()
        for example in examples:
            result = subprocess.run(
                [sys.executable, "-c", example], cwd=tmp_path, capture_output=True, text=True
            )
            assert result.returncode == 0, example + result.stderr
    finally:
        server.kill()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    def leads_somewhere(path, anchor):
        target = page.parent / path if path else page
        if not (target.exists() and anchor):
            return target.exists()
        headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
        return anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]

    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8"))
    assert [link for link in links if not leads_somewhere(*link)] == []
