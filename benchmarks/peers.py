"""The products that evalog is timed beside, each in an environment of its own, on loopback, with telemetry off."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
from filelock import FileLock

from tests.support.processes import eventually, free_port, http, is_listening

HERE = Path(__file__).parent
REQUIREMENTS = {
    "mlflow": ["mlflow==3.18.*"],
    # Only the client, of whatever release is the newest when the environment is made.
    "mlflow-newest": ["mlflow-skinny", "pandas", "openai"],
    "promptflow": ["promptflow==1.18.5"],
}
_QUIET = {"MLFLOW_DISABLE_TELEMETRY": "true", "DO_NOT_TRACK": "true", "PF_DISABLE_TRACING": "true"}


def program(peer, name):
    home, uv = HERE / ".peers" / peer, Path(sys.executable).with_name("uv")
    home.parent.mkdir(exist_ok=True)
    # Test workers may all ask at once.
    with FileLock(home.with_suffix(".lock")):
        if not (home / "installed").exists():
            subprocess.run([uv, "venv", "--quiet", "--clear", "--python", sys.executable, home], check=True)
            subprocess.run(
                [uv, "pip", "install", "--quiet", "--python", home, *REQUIREMENTS[peer]], check=True
            )
            (home / "installed").touch()
    return home / "bin" / name


def environment(scratch, **more):
    return os.environ | _QUIET | {"HOME": str(scratch), "PYTHONPATH": str(HERE.parent)} | more


def run_script(python, module, scratch, *arguments, **variables):
    """Runs a module of this folder and returns the JSON on the last line that it prints."""
    command = [python, "-m", f"benchmarks.{module}", *map(str, arguments)]
    result = subprocess.run(
        command, env=environment(scratch, **variables), cwd=scratch, capture_output=True, text=True
    )
    if result.returncode:
        raise RuntimeError(f"{module} failed:\n{result.stderr[-3000:]}")
    return json.loads(result.stdout.splitlines()[-1])


def _is_idle(process):
    """Looks at the process and its children alone, since the machine may have other work."""

    def cpu_seconds():
        total = 0
        for each in [process, *process.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                total += sum(each.cpu_times()[:2])
        return total

    before = cpu_seconds()
    time.sleep(1)
    return cpu_seconds() - before < 0.2


@contextmanager
def mlflow_server(scratch, light=False):
    """`mlflow server` with its default settings and SQLite. Gives its URL.

    A `light` one, for tests, has one worker and no job runner.
    """
    port = free_port()
    command = [
        program("mlflow", "mlflow"),
        "server",
        "--port",
        str(port),
        "--backend-store-uri",
        "sqlite:///mlflow.db",
        *(["--workers", "1"] if light else []),
    ]
    variables = environment(scratch, **({"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"} if light else {}))
    with (scratch / "mlflow.log").open("ab") as output:
        process = psutil.Popen(command, env=variables, cwd=scratch, stdout=output, stderr=output)
    url = f"http://127.0.0.1:{port}"
    try:
        eventually(
            lambda: is_listening(port) and http.request("GET", f"{url}/health", timeout=120).status == 200,
            180,
        )
        # Its job workers go on starting after it answers; it is timed once they have.
        eventually(lambda: light or _is_idle(process), 300)
        yield url
    finally:
        for each in [*process.children(recursive=True), process]:
            with suppress(psutil.NoSuchProcess):
                each.kill()
        process.wait()
