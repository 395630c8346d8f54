"""`evalog serve --demo` from an installed package, in a clean environment outside the checkout."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.processes import eventually, free_port, http

ROOT = Path(__file__).parents[1]
UV = Path(sys.executable).with_name("uv")
pytestmark = pytest.mark.timeout(600)


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The files as they are now, committed, without anything that a build left behind."""
    copy = tmp_path_factory.mktemp("repository")
    run("git", "init", "--quiet", copy)
    listed = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in filter(lambda name: (ROOT / name).is_file(), listed.split("\0")):
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, copy / name)
    run("git", "add", "--all", cwd=copy)
    run(
        "git",
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@example.com",
        "commit",
        "--quiet",
        "-m",
        "Copy",
        cwd=copy,
    )
    return copy


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_runs(repository, tmp_path, source):
    requirement = f"git+{repository.as_uri()}"
    if source == "wheel":
        run(UV, "build", "--python", sys.executable, "--out-dir", tmp_path / "dist", repository)
        [requirement] = (tmp_path / "dist").glob("*.whl")
    run(UV, "venv", "--python", sys.executable, tmp_path / "env")
    run(UV, "pip", "install", "--python", tmp_path / "env", requirement)
    [packages] = (tmp_path / "env").glob("lib/*/site-packages")
    assert not (packages / "schemas").exists()

    port, output = free_port(), tmp_path / "output"
    command = [
        tmp_path / "env" / "bin" / "evalog",
        "serve",
        "--demo",
        "--port",
        str(port),
        "--data-dir",
        "data",
    ]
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
