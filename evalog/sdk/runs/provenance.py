"""Finding out, without being asked, what code a run is made with."""

import platform
import subprocess
from collections.abc import Iterable
from pathlib import Path

import evalog
from evalog.evaluation.scorers.base import Scorer
from evalog.schemas.api.provenance import Provenance
from evalog.user_code.fingerprints import source_file

# A file system monitor is a program that the repository's settings name, and the status must not start it.
_GIT_STATUS = (
    "git",
    "--no-optional-locks",
    "-c",
    "core.fsmonitor=false",
    "status",
    "--porcelain=v2",
    "--branch",
)
_GIT_SECONDS = 20
# Running the code makes these, so they do not make a tree dirty even where git is not told to ignore them.
_LEFT_BY_PYTHON = ("__pycache__/", ".pytest_cache/", ".pyc")


def find_provenance(folder: Path | None, records: int, scorers: Iterable[Scorer] = ()) -> Provenance:
    """`folder` holds the code under test. It is None if that code is evalog's own."""
    found = Provenance(
        scorers={each.name: each.fingerprint() for each in scorers},
        records=records,
        python=platform.python_version(),
        evalog=evalog.__version__,
    )
    lines = _git_status(folder) if folder else []
    heads = dict(line[2:].partition(" ")[::2] for line in lines if line.startswith("# "))
    # Before the first commit, and on a detached head, git gives a word in brackets.
    if (commit := heads.get("branch.oid", "(initial)")) != "(initial)":
        found.git_commit = commit
        found.git_branch = None if heads["branch.head"] == "(detached)" else heads["branch.head"]
        found.git_dirty = any(not (line.startswith("# ") or line.endswith(_LEFT_BY_PYTHON)) for line in lines)
    return found


def folder_of(app: object) -> Path:
    """The folder of the app's source file, or else the working directory, as for a notebook or stored outputs."""
    return file.parent if app is not None and (file := source_file(app)) else Path()


def _git_status(folder: Path) -> list[str]:
    """Returns no lines outside a repository, or where git is missing."""
    if not any((each / ".git").exists() for each in (folder, *folder.resolve().parents)):
        return []
    try:
        done = subprocess.run(
            _GIT_STATUS, cwd=folder, capture_output=True, text=True, errors="replace", timeout=_GIT_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired):
        return []
    return done.stdout.splitlines()
