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
    "langfuse": ["langfuse"],
    "instrumented": [
        *("openai==3.77.*", "langgraph==1.3.*", "langchain==1.7.*", "langchain-openai==1.8.*"),
        *("opentelemetry-sdk", "opentelemetry-exporter-otlp-proto-http"),
        *("openinference-instrumentation-openai==0.1.81", "openinference-instrumentation-langchain==0.1.90"),
        *("opentelemetry-instrumentation-openai==0.62.*", "opentelemetry-instrumentation-langchain==0.62.*"),
    ],
    "mlflow": ["mlflow==3.18.*"],
    # This environment has only the client, in whatever release is the newest when it is made.
    "mlflow-newest": ["mlflow-skinny", "pandas", "openai"],
    "phoenix": ["arize-phoenix==20.26.*", "opentelemetry-sdk<1.45"],
    "promptflow": ["promptflow==1.18.5"],
}
_QUIET = {
    "DO_NOT_TRACK": "true",
    "LANGSMITH_TRACING": "false",
    "LANGCHAIN_TRACING_V2": "false",
    "TRACELOOP_TELEMETRY": "false",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "PHOENIX_TELEMETRY_ENABLED": "false",
    # Phoenix would download a sandbox and connect to its documentation server as it starts.
    "PHOENIX_ALLOW_EXTERNAL_RESOURCES": "false",
    "FASTMCP_CHECK_FOR_UPDATES": "off",
    "PF_DISABLE_TRACING": "true",
    # prompt flow's exporter asks Azure for settings even with telemetry off.
    "APPLICATIONINSIGHTS_CONTROLPLANE_DISABLED": "true",
    "APPLICATIONINSIGHTS_STATSBEAT_DISABLED_ALL": "true",
}


def program(peer, name):
    home, uv = HERE / ".peers" / peer, Path(sys.executable).with_name("uv")
    home.parent.mkdir(exist_ok=True)
    # Several pytest workers may ask for the same environment at once.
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


def wait_until_idle():
    """Waits until this process's children are idle, because a server may go on starting after it answers."""

    def cpu_seconds():
        total = 0
        for each in psutil.Process().children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                total += sum(each.cpu_times()[:2])
        return total

    def is_idle():
        before = cpu_seconds()
        time.sleep(1)
        return cpu_seconds() - before < 0.1

    eventually(is_idle, 300)


@contextmanager
def _serving(command, health, scratch, **variables):
    """Gives the server's URL as soon as it answers at `health`."""
    port, log = free_port(), scratch / "peer.log"
    command = [*command, "--host", "127.0.0.1", "--port", str(port)]
    with log.open("ab") as output:
        process = psutil.Popen(
            command, env=environment(scratch, **variables), cwd=scratch, stdout=output, stderr=output
        )
    url = f"http://127.0.0.1:{port}"

    def is_healthy():
        assert process.poll() is None, log.read_text()
        return is_listening(port) and http.request("GET", url + health, timeout=120).status == 200

    try:
        eventually(is_healthy, 300)
        yield url
    finally:
        with suppress(psutil.NoSuchProcess):
            for each in [process, *process.children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):
                    each.kill()
        process.wait()


def mlflow_server(scratch, light=False):
    """`mlflow server` with its default settings and SQLite. A `light` one, for tests, has one worker and no jobs."""
    command = [program("mlflow", "mlflow"), "server", "--backend-store-uri", "sqlite:///mlflow.db"]
    if light:
        return _serving(
            [*command, "--workers", "1"], "/health", scratch, MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false"
        )
    return _serving(command, "/health", scratch)


def phoenix_server(scratch):
    """`phoenix serve` with its default settings and SQLite."""
    command = [program("phoenix", "python"), "-m", "benchmarks.phoenix_server", "serve"]
    return _serving(command, "/readyz", scratch)


def quieten_promptflow(scratch):
    # Written by hand, since `pf config set` would itself report its use.
    (home := scratch / ".promptflow").mkdir()
    (home / "pf.yaml").write_text("telemetry: {enabled: false}\ntrace: {destination: none}\n")
    # It would also look for a newer release, unless it has just done so.
    checked = {"last_check_time": time.strftime("%Y-%m-%d %H:%M:%S.0")}
    (home / "pf_version_check.json").write_text(json.dumps(checked))
