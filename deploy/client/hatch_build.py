"""Fills evalog-client with the full package's source, which is outside this folder.

Both distributions hold the same Python files, so whichever is installed last leaves a consistent package.
"""

import tomllib
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


def package_files(repository: Path) -> Iterator[tuple[Path, Path]]:
    """Yields each source file and its path in the package, by the rules in the full package's pyproject.toml."""
    rules = tomllib.loads((repository / "pyproject.toml").read_text("utf-8"))["tool"]["setuptools"]
    exclusions = rules["exclude-package-data"]
    for package, folder in rules["package-dir"].items():
        # setuptools leaves out hidden files without being told to.
        excluded = [".*", "*/.*", *exclusions["*"], *exclusions.get(package, [])]
        for source in sorted((repository / folder).rglob("*")):
            name = source.relative_to(repository / folder)
            if source.is_file() and not any(fnmatch(name.as_posix(), pattern) for pattern in excluded):
                yield source, Path(*package.split("."), name)


class SourceFromRepository(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            raise SystemExit(
                "evalog-client cannot be installed as editable. To work on evalog, run `make install`."
            )
        here = Path(self.root).resolve()
        is_unpacked_sdist = (here / "PKG-INFO").exists()
        if not is_unpacked_sdist:
            for source, target in package_files(here.parents[1]):
                build_data["force_include"][str(source)] = str(target)
