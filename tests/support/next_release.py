"""A copy of the package that a test may add files to, to see what a later release would do."""

import shutil
from pathlib import Path

import evalog


def next_release(directory, monkeypatch):
    """Returns the copy's folder. Processes that the test starts from now on run the copy."""
    copy = shutil.copytree(Path(evalog.__file__).parent, directory / "evalog")
    monkeypatch.setenv("PYTHONPATH", str(directory))
    return copy


def waiting_for(path):
    """A statement that fails until the file exists, which holds up a migration. It must be in the data directory."""
    return f"SELECT * FROM file('{path}', LineAsString);\n"
