"""Copies of the repository, and clean environments to install them in."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[2]
UV = Path(sys.executable).with_name("uv")
CLIENT = "deploy/client"
LINKED_FOLDERS = ("projections", "schemas", "streams")
WEB_APP = "evalog/server/web/static/"
# What builds, tools and earlier layouts leave in a developer's checkout.
LEFTOVERS = (
    "build/lib/evalog/stale.py",
    "build/lib/tests/stale.py",
    "build/bdist.linux-x86_64/wheel/stale.py",
    "evalog/sdk/.stale.py.swp",
    "evalog/sdk/__pycache__/stale.cpython-311.pyc",
    "schemas/__pycache__/stale.cpython-311.pyc",
    "server/web/static/stale.js",
    f"{WEB_APP}assets/stale.js",
    f"{WEB_APP}index.html",
)
NEW_SUBPACKAGES = ("evalog/added/deeper/__init__.py", "streams/added/__init__.py")


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def commit_working_tree(target):
    """Makes a repository of the files as they are now, without anything that git ignores."""
    run("git", "init", "--quiet", target)
    listed = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in listed.split("\0"):
        if (ROOT / name).is_file() or (ROOT / name).is_symlink():
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, target / name, follow_symlinks=False)
    for name in NEW_SUBPACKAGES:
        (target / name).parent.mkdir(parents=True)
        (target / name).touch()
    run("git", "add", "--all", cwd=target)
    author = ("-c", "user.name=test", "-c", "user.email=test@example.com")
    run("git", *author, "commit", "--quiet", "-m", "Copy", cwd=target)
    return target


def used_checkout(repository, target, *, links=True):
    """Clones the repository and adds the leftovers. Without `links`, git writes a small file for each link."""
    run("git", "clone", "--quiet", "-c", f"core.symlinks={links}", repository, target)
    assert (target / "evalog" / "schemas").is_symlink() == links
    for name in LEFTOVERS:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        (target / name).touch()
    return target


def build_wheel(project, target, *, through_sdist=False):
    directly = () if through_sdist else ("--wheel",)
    run(UV, "build", *directly, "--python", sys.executable, "--out-dir", target, project)
    [wheel] = target.glob("*.whl")
    return wheel


def files_in(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return {name for name in archive.namelist() if ".dist-info/" not in name}


def source_files(repository):
    """The committed files of the package, each by the path that it should have in a wheel."""
    links = {f"evalog/{folder}" for folder in LINKED_FOLDERS}
    names = set(run("git", "ls-files", "evalog", *LINKED_FOLDERS, cwd=repository).splitlines()) - links
    return {"evalog/" + name.removeprefix("evalog/") for name in names}


class Environment:
    """A virtual environment that starts with nothing in it, not even pip."""

    def __init__(self, folder):
        run(sys.executable, "-m", "venv", "--without-pip", folder)
        self.folder = folder
        self.python = folder / "bin" / "python"
        self.evalog = folder / "bin" / "evalog"
        [self.packages] = folder.glob("lib/*/site-packages")

    def pip(self, *arguments, **options):
        return run(sys.executable, "-m", "pip", "--python", self.python, *arguments, **options)

    def uv_install(self, *arguments):
        """Links files from uv's cache, which is much quicker than pip for the server's libraries."""
        run(UV, "pip", "install", "--python", self.python, *arguments)
