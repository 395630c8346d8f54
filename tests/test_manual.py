"""The manual's examples are run as a reader would run them, and what it names and links to must exist."""

import os
import re
import subprocess
import sys

import click
import pytest

import evalog
from evalog.cli.main import evalog as command_line
from tests.support.manual import BIN, PAGES, SHELL, examples
from tests.support.processes import Server

# Shell examples run only on these. Those of other pages install things or start servers, as other tests do.
FOR_CLIENTS = {
    "access",
    "capture",
    "comparing",
    "dashboards",
    "datasets",
    "erasure",
    "evaluation",
    "gates",
    "files",
    "flows",
    "importing",
    "promptflow",
    "traces",
}
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def as_program(page, folder):
    """The page's examples in order, in one process so that they share names. Its files are written now."""
    steps = ["import subprocess"]
    for example in examples(page):
        if example.file:
            (folder / example.file).parent.mkdir(exist_ok=True)
            (folder / example.file).write_text(example.text, "utf-8")
        elif example.language == "python":
            steps.append(example.text)
        elif example.language == "sh" and page.stem in FOR_CLIENTS:
            steps.append(f"subprocess.run({[*SHELL, example.text]!r}, check=True)")
    return "\n".join(steps) if len(steps) > 1 else None


@pytest.mark.slow
def test_examples_run(tmp_path, monkeypatch):
    server, ran = Server(tmp_path), set()
    monkeypatch.setenv("EVALOG_URL", server.url)
    monkeypatch.setenv("OPENAI_API_KEY", "sk-example")
    monkeypatch.setenv("PATH", str(BIN), prepend=os.pathsep)
    try:
        server.start()
        # tests/mlflow has the client and the server that the page on MLflow needs.
        for page in (page for page in PAGES if page.stem != "mlflow"):
            (folder := tmp_path / page.stem).mkdir()
            if program := as_program(page, folder):
                result = subprocess.run(
                    [sys.executable, "-c", program], cwd=folder, capture_output=True, text=True
                )
                assert result.returncode == 0, f"{page.name}:\n{result.stdout}{result.stderr}"
                ran.add(page.stem)
    finally:
        server.kill()
    assert ran >= {"README", *FOR_CLIENTS}


def command_exists(line):
    """Its subcommands, with any `a|b` choices, and its flags."""
    commands, words = [command_line], line.split()[1:]
    while words and isinstance(commands[0], click.Group) and re.fullmatch(r"[a-z][a-z|-]*", words[0]):
        commands = [commands[0].get_command(None, name) for name in words.pop(0).split("|")]
        if None in commands:
            return False
    flags = {
        flag for each in commands for option in each.params for flag in option.opts + option.secondary_opts
    }
    return {word for word in words if re.fullmatch(r"--[a-z-]+", word)} <= flags | {"--help"}


@each_page
def test_commands_and_functions_exist(page):
    text = page.read_text("utf-8")
    inline = re.findall(r"`(evalog [^`]+)`", text)
    in_blocks = [
        line for block in text.split("```")[1::2] for line in re.findall(r"^evalog .*", block, re.MULTILINE)
    ]
    assert [line for line in inline + in_blocks if not command_exists(line)] == []
    assert [
        name for name in re.findall(r"(?<![\w./])evalog\.(\w+)\(", text) if not hasattr(evalog, name)
    ] == []


@each_page
def test_links_lead_somewhere(page):
    def leads_somewhere(path, anchor):
        target = page.parent / path if path else page
        if not (target.exists() and anchor):
            return target.exists()
        headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
        return anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]

    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8"))
    assert [link for link in links if not leads_somewhere(*link)] == []
