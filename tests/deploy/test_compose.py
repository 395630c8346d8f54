"""What can be checked of the compose file and the Dockerfile without a container engine."""

import json
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import yaml

from evalog.cli.main import evalog
from evalog.server.access.secret_files import OWNER_TOKEN_VARIABLE
from tests.support.processes import free_port

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
COMPOSE = (DEPLOY / "compose.yaml").read_text()
SERVICES = yaml.safe_load(COMPOSE)["services"]
IMAGE = dict(
    re.findall(r"^([A-Z]+) (.*)", (DEPLOY / "Dockerfile").read_text().replace("\\\n", ""), re.MULTILINE)
)


@pytest.mark.parametrize("service", ["server", "worker"])
def test_the_cli_takes_each_command_and_variable(service, monkeypatch):
    variables = dict(re.findall(r"(EVALOG_\w+)=(\S+)", IMAGE["ENV"])) | SERVICES[service]["environment"]
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    name, *arguments = SERVICES[service]["command"]
    command = evalog.get_command(None, name)
    taken = command.make_context(name, arguments).params
    assert variables.keys() <= {each.envvar for each in command.params} | {
        "EVALOG_SECRET_KEY",
        OWNER_TOKEN_VARIABLE,
    }
    assert (taken["host"], taken["port"], taken["kafka"]) == ("0.0.0.0", 4318, "kafka:9092")


def test_no_secret_has_a_default_and_the_manual_makes_them_all():
    secrets = [
        value
        for service in SERVICES.values()
        for name, value in service["environment"].items()
        if re.search("PASSWORD|SECRET|TOKEN", name)
    ]
    assert secrets and all(re.fullmatch(r"\$\{\w+:\?\}", each) for each in secrets)
    [made] = re.findall(r"for name in (.*?); do", (ROOT / "docs/deploy.md").read_text(), re.DOTALL)
    assert set(re.findall(r"\w+", made)) == set(re.findall(r"\$\{(\w+)", COMPOSE))


def test_little_is_published_and_all_is_checked_and_mounted():
    ports = {name: service["ports"] for name, service in SERVICES.items() if "ports" in service}
    assert ports.keys() == {"server", "grafana"}
    assert all(port.startswith("127.0.0.1:") for each in ports.values() for port in each)
    assert IMAGE["USER"] not in ("0", "root")
    for service in SERVICES.values():
        assert "healthcheck" in service or "build" in service
        sources = [mount.partition(":")[0] for mount in service.get("volumes", [])]
        assert all((DEPLOY / source).is_file() for source in sources if source.startswith("."))


def test_the_build_is_given_every_part_of_the_package():
    folders = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["package-dir"]
    included = re.findall("^!(.*)", (DEPLOY / "Dockerfile.dockerignore").read_text(), re.MULTILINE)
    assert {*folders.values(), "web", "setup.py"} <= set(included)


@pytest.mark.parametrize("server", ["embedded"], indirect=True)
def test_the_images_health_check(server):
    _python, *arguments = json.loads(IMAGE["HEALTHCHECK"].partition("CMD")[2])
    statuses = [
        subprocess.run(
            [sys.executable, *arguments], env={"EVALOG_PORT": str(port)}, capture_output=True
        ).returncode
        for port in (server.port, free_port())
    ]
    assert statuses == [0, 1]
