import pytest

from tests.installing.builds import build_wheel, commit_working_tree, used_checkout


@pytest.fixture(scope="session")
def repository(tmp_path_factory):
    return commit_working_tree(tmp_path_factory.mktemp("repository"))


@pytest.fixture(scope="session")
def full_wheel(repository, tmp_path_factory):
    """Built straight from a used checkout, as `pip install .` builds it."""
    folder = tmp_path_factory.mktemp("full")
    return build_wheel(used_checkout(repository, folder / "checkout"), folder / "dist")
