"""Checks for what evalog-client leaves out. A call that needs more makes its check before it does any work."""

import shlex
from importlib.util import find_spec

from evalog.schemas.errors import EvalogError

# For each module that the client lacks, its requirement in the full package. A test keeps the two the same.
OPTIONAL_LIBRARIES = {
    "faker": "faker>=37",
    "numpy": "numpy",
    "openpyxl": "openpyxl>=3.1",
    "pandas": "pandas",
    "phonenumbers": "phonenumberslite",
    "pyarrow": "pyarrow",
    "re2": "google-re2",
    "spellchecker": "pyspellchecker",
    "stdnum": "python-stdnum",
    "xlsxwriter": "xlsxwriter>=3.3.8",
}


class MissingDependencyError(EvalogError, ImportError):
    """The call needs something that is not installed. The message says what to install."""


def require_libraries(*modules: str, needed_by: str) -> None:
    """Raises MissingDependencyError unless all of the modules can be imported."""
    if missing := [OPTIONAL_LIBRARIES[module] for module in modules if not find_spec(module)]:
        raise MissingDependencyError(
            f"{needed_by} needs more than evalog-client installs. Run: pip install {shlex.join(missing)}"
        )


def require_server(*, needed_by: str) -> None:
    """Raises MissingDependencyError unless the full package, with the server's libraries, is installed."""
    # Importing this takes longer than most commands can spare.
    from importlib.metadata import distributions

    if not any(distributions(name="evalog")):
        # evalog is not on PyPI, so `pip install evalog` could fetch a stranger's package.
        raise MissingDependencyError(
            f"{needed_by} needs the full evalog package, which has the server. "
            "In a clone of evalog's repository, run: pip uninstall evalog-client && pip install ."
        )
