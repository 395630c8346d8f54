"""The full package, built in each way that users build it, and run in a clean environment outside the checkout."""

import os
import re
import shutil
import signal
import subprocess

import pytest

from tests.installing.builds import (
    WEB_APP,
    Environment,
    build_wheel,
    files_in,
    run,
    source_files,
    used_checkout,
)
from tests.support.processes import eventually, free_port, http

pytestmark = pytest.mark.timeout(600)


def assert_holds_only_the_source_and_a_new_web_app(wheel, repository):
    files = files_in(wheel)
    web_app = {name for name in files if name.startswith(WEB_APP)}
    assert files - web_app == source_files(repository)
    assert any(name.endswith(".js") for name in web_app)
    assert not any("stale" in name for name in web_app)


def test_a_used_checkout_gives_a_clean_wheel(full_wheel, repository):
    assert_holds_only_the_source_and_a_new_web_app(full_wheel, repository)


def test_the_dockerfiles_context_gives_a_whole_wheel_even_without_links(repository, tmp_path):
    checkout = used_checkout(repository, tmp_path / "checkout", links=False)
    admitted = re.findall("^!(.*)", (checkout / "deploy/Dockerfile.dockerignore").read_text(), re.MULTILINE)
    (context := tmp_path / "context").mkdir()
    for name in admitted:
        shutil.move(checkout / name, context / name)
    assert_holds_only_the_source_and_a_new_web_app(build_wheel(context, tmp_path / "dist"), repository)


@pytest.mark.parametrize("links", [True, False], ids=["links", "no links"])
def test_an_editable_install_reads_the_checkout_and_adds_only_evalog(repository, tmp_path, links):
    checkout = used_checkout(repository, tmp_path / "checkout", links=links)
    environment = Environment(tmp_path / "env")
    environment.uv_install("--no-deps", "--editable", checkout, "lazy-loader", "packaging")
    (checkout / "streams" / "added" / "later.py").write_text("print('found')")
    program = (
        "import evalog.added.deeper, evalog.streams.added.later, importlib.util\n"
        "print([name for name in ('schemas', 'streams', 'tests') if importlib.util.find_spec(name)])"
    )
    assert run(environment.python, "-c", program, cwd=tmp_path) == "found\n[]\n"


@pytest.mark.parametrize("source", ["sdist", "git"])
def test_the_demo_runs(repository, tmp_path, source):
    requirement = f"git+{repository.as_uri()}"
    if source == "sdist":
        checkout = used_checkout(repository, tmp_path / "checkout")
        requirement = build_wheel(checkout, tmp_path / "dist", through_sdist=True)
        assert_holds_only_the_source_and_a_new_web_app(requirement, repository)
    environment = Environment(tmp_path / "env")
    environment.uv_install(requirement)
    assert not (environment.packages / "schemas").exists()

    port, output = free_port(), tmp_path / "output"
    command = [environment.evalog, "serve", "--demo", "--port", str(port), "--data-dir", "data"]
    with output.open("w") as file:
        server = subprocess.Popen(command, cwd=tmp_path, stdout=file, stderr=file, start_new_session=True)
    try:
        eventually(lambda: "Ctrl-C" in output.read_text() or server.poll() is not None, 120)
        printed = output.read_text()
        for expected in (
            "send a receipt to [EMAIL]",
            "release 1: exact/mean = 0.00",
            "release 2: exact/mean = 0.83",
        ):
            assert expected in printed
        assert f"Open http://127.0.0.1:{port}/" in printed
        assert b"<script" in http.request("GET", f"http://127.0.0.1:{port}/").data
        os.killpg(server.pid, signal.SIGINT)
        assert (server.wait(60), output.read_text()) == (0, printed)
        assert [path.name for path in (tmp_path / "data").iterdir()] == ["demo"]
    finally:
        server.kill()
        server.wait()
