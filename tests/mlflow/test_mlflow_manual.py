import os
import subprocess

from tests.support.manual import BIN, ROOT, SHELL, examples
from tests.support.processes import Server


def test_the_guides_steps_run(mlflow_clients, mlflow_url, tmp_path, monkeypatch):
    def run_example(source):
        exec(source, {})

    steps, server = examples(ROOT / "docs" / "mlflow.md"), Server(tmp_path)
    assert [step.language for step in steps] == ["sh", "python", "sh"]
    monkeypatch.setenv("EVALOG_URL", server.url)
    monkeypatch.setenv("PATH", str(BIN), prepend=os.pathsep)
    try:
        server.start()
        for language, text in steps:
            if language == "python":
                mlflow_clients("mlflow").call(server.url, "Default", run_example, source=text)
            else:
                command = [*SHELL, text.replace("http://127.0.0.1:5000", mlflow_url)]
                result = subprocess.run(command, capture_output=True, text=True)
                # Other tests put records that cannot be imported in this MLflow server.
                assert result.returncode == 0 or "everything else was copied" in result.stderr, result
    finally:
        server.kill()
