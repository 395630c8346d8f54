"""The examples of the manual. One whose fence says `not-run` is left out."""

import re
import sys
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
SHELL = ["bash", "-e", "-o", "pipefail", "-c"]
BIN = Path(sys.executable).parent


class Example(NamedTuple):
    language: str
    text: str

    @property
    def file(self):
        """An example that starts with a file name in a comment is that file."""
        return (named := re.match(r"# ([\w/.]+\.\w+)\n", self.text)) and named[1]


def examples(page):
    found = re.findall(r"^```(python|sh|yaml)\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)
    return [Example(*each) for each in found]
