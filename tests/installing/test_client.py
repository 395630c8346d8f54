"""evalog-client, installed by plain pip in a clean environment outside the checkout, and used against a server."""

import json
import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import evalog
from evalog.dependencies import OPTIONAL_LIBRARIES
from evalog.formats.files import read_rows, rows_from_table
from tests.installing.builds import (
    CLIENT,
    ROOT,
    WEB_APP,
    Environment,
    build_wheel,
    files_in,
    run,
    source_files,
    used_checkout,
)

PROGRAMS = Path(__file__).with_name("programs")
INSTALL_THE_SERVER = "In a clone of evalog's repository, run: pip uninstall evalog-client && pip install ."
pytestmark = pytest.mark.timeout(600)
embedded = pytest.mark.parametrize("own_server", ["embedded"], indirect=True)


def project(folder):
    return tomllib.loads((folder / "pyproject.toml").read_text())["project"]


@pytest.fixture(scope="session")
def client(repository, tmp_path_factory):
    environment = Environment(tmp_path_factory.mktemp("client") / "env")
    environment.pip("install", f"git+{repository.as_uri()}#subdirectory={CLIENT}")
    return environment


@pytest.fixture(scope="session")
def client_wheel(repository, tmp_path_factory):
    folder = tmp_path_factory.mktemp("client_wheel")
    return build_wheel(used_checkout(repository, folder / "checkout") / CLIENT, folder / "dist")


def test_its_bounds_are_those_of_the_full_package_and_none_is_tight():
    full, light = project(ROOT), project(ROOT / CLIENT)
    assert (light["requires-python"], light["scripts"]) == (full["requires-python"], full["scripts"])
    assert light["entry-points"] == full["entry-points"]
    assert {*light["dependencies"], *OPTIONAL_LIBRARIES.values()} <= set(full["dependencies"])
    assert {bound.operator for each in light["dependencies"] for bound in Requirement(each).specifier} == {
        ">="
    }
    assert not [each for each in full["dependencies"] if each.startswith("evalog")]


def test_its_wheel_holds_only_the_source(client_wheel, repository):
    assert files_in(client_wheel) == source_files(repository)


def test_its_sdist_gives_the_same_wheel_even_without_links(repository, tmp_path):
    checkout = used_checkout(repository, tmp_path / "checkout", links=False)
    wheel = build_wheel(checkout / CLIENT, tmp_path / "dist", through_sdist=True)
    assert wheel.name == f"evalog_client-{evalog.__version__}-py3-none-any.whl"
    assert files_in(wheel) == source_files(repository)


def test_it_builds_with_no_program_but_python(repository, tmp_path):
    environment = Environment(tmp_path / "env")
    log = environment.pip("install", "-v", "--no-deps", repository / CLIENT, env=os.environ | {"PATH": ""})
    assert "Successfully installed evalog-client" in log.replace("_", "-")
    assert "nodejs" not in (ROOT / CLIENT / "pyproject.toml").read_text()


def test_it_is_light(client):
    on_disk = sum(path.lstat().st_blocks * 512 for path in client.folder.rglob("*"))
    assert list(client.packages.glob("evalog/sdk/__pycache__/*.pyc")), "the size must include the bytecode"
    assert on_disk < 80_000_000
    installed = {canonicalize_name(each["name"]) for each in json.loads(client.pip("list", "--format=json"))}
    assert "evalog-client" in installed
    heavy = (
        "chdb",
        "clickhouse",
        "kafka",
        "faust",
        "avro",
        "pandas",
        "arrow",
        "numpy",
        "scipy",
        "grpcio",
        "litestar",
        "uvicorn",
    )
    assert [name for name in installed if any(word in name for word in heavy)] == []
    assert run(client.evalog, "--version") == f"evalog, version {evalog.__version__}\n"


@embedded
def test_an_application_traces_keeps_a_dataset_and_evaluates(client, own_server, tmp_path):
    assert run(client.python, PROGRAMS / "application.py", cwd=tmp_path).splitlines() == [
        "['Can you write to [EMAIL]?', 'Do you ship?']",
        "completed 0.5 0.5 2",
        "[{'length': 4}, {'length': 4}]",
    ]
    assert "Passed" in run(client.evalog, "run", "gate", "first", "--min", "exact/mean=0.5")
    assert "The tables match the log" in run(client.evalog, "dataset", "verify", "main.shop.golden")


@embedded
def test_every_name_and_command_works_or_says_what_to_install(client, own_server, tmp_path):
    unused = tmp_path / "unused"
    settings = os.environ | {"EVALOG_DATA_DIR": str(unused), "EVALOG_PORT": "0"}
    endings = json.loads(run(client.python, PROGRAMS / "every_call.py", cwd=tmp_path, env=settings))
    assert {f"evalog.{name}" for name in evalog.__all__} | {"evalog dataset export"} <= set(endings)
    lacking = {name: each for name, each in endings.items() if each["lacks"]}
    assert {each["error"] for each in lacking.values()} == {"MissingDependencyError"}
    server_commands = ("serve", "worker", "rebuild", "backup", "restore", "log copy")
    advice = dict.fromkeys((f"evalog {name}" for name in server_commands), INSTALL_THE_SERVER) | {
        "Dataset.to_df": "Run: pip install pandas",
        "Dataset.to_arrow": "Run: pip install pyarrow",
        "Run.to_df": "Run: pip install pandas",
        "evalog import-mlflow": "Run: pip install google-re2 phonenumberslite python-stdnum "
        "'faker>=37' pyspellchecker",
    }
    assert {name: each["message"].rpartition(". ")[2] for name, each in lacking.items()} == advice
    assert not unused.exists()


@embedded
def test_a_file_format_says_what_to_install_before_anything_is_done(client, own_server, tmp_path):
    (work := tmp_path / "work").mkdir()
    dataset = evalog.create_dataset("kept")
    dataset.merge_records([{"inputs": {"answer": "a", "ground_truth": "a"}}])
    for suffix, libraries in {"parquet": "pyarrow", "xlsx": "'openpyxl>=3.1' 'xlsxwriter>=3.3.8'"}.items():
        dataset.export(file := work / f"given.{suffix}")
        for words in (
            ("dataset", "import", "new", file),
            ("dataset", "export", "kept", f"new.{suffix}"),
            ("run", "create", "--flow", "gallery/f1_score", "--data", file),
        ):
            result = subprocess.run([client.evalog, *words], cwd=work, capture_output=True, text=True)
            advice = (
                f"the {suffix} format needs more than evalog-client installs. Run: pip install {libraries}"
            )
            assert (result.returncode, result.stderr) == (1, f"Error: {advice}\n")
    assert sorted(path.name for path in work.iterdir()) == ["given.parquet", "given.xlsx"]
    assert ([each.name for each in evalog.search_datasets()], evalog.search_runs()) == (["kept"], [])


def test_float32_says_which_library_it_still_lacks(tmp_path, monkeypatch):
    """pyarrow installs without numpy, and pandas without pyarrow."""
    frame = pd.DataFrame({"x": pd.Series([0.3], dtype="float32")})
    pq.write_table(pa.table(frame), file := tmp_path / "floats.parquet")
    for absent, rows in {"numpy": lambda: read_rows(file), "pyarrow": lambda: rows_from_table(frame)}.items():
        with monkeypatch.context() as patch:
            patch.setitem(sys.modules, absent, None)
            with pytest.raises(evalog.MissingDependencyError, match=f"Run: pip install {absent}$"):
                list(rows())


@pytest.mark.parametrize("last", ["evalog", "evalog-client"])
def test_both_in_one_environment_behave_as_the_manual_says(full_wheel, client_wheel, tmp_path, last):
    wheels = {"evalog": full_wheel, "evalog-client": client_wheel}
    [first] = wheels.keys() - {last}
    environment = Environment(tmp_path / "env")
    environment.uv_install("click", "lazy-loader")

    def installed_files():
        paths = environment.packages.glob("evalog/**/*")
        return {str(path.relative_to(environment.packages)) for path in paths if path.is_file()}

    def install(name, *options):
        environment.pip("install", "--no-deps", "--no-compile", *options, wheels[name])

    install(first)
    install(last)
    assert installed_files() == files_in(full_wheel)
    run(
        environment.python,
        "-B",
        "-c",
        "from evalog.dependencies import *; require_server(needed_by='a test')",
    )

    # Uninstalling one takes the files that they share, and installing the other again brings them back.
    environment.pip("uninstall", "--yes", last)
    assert all(name.startswith(WEB_APP) for name in installed_files())
    install(first, "--force-reinstall")
    assert installed_files() == files_in(wheels[first])
    assert evalog.__version__ in run(environment.evalog, "--version")
