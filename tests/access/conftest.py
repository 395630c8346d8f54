"""The tests here share one server that needs a login, on which the SDK acts as the owner unless told otherwise."""

from functools import partial

import pytest

from tests.access.access_kit import new_user, owner_of
from tests.support.processes import Server


@pytest.fixture(scope="session")
def guarded(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("guarded"))
    try:
        yield server.start("--require-login")
    finally:
        server.kill()
    assert "Traceback" not in server.output.read_text(), server.output.read_text()


@pytest.fixture
def owner(guarded, no_outside_settings):
    with owner_of(guarded) as user:
        yield user


@pytest.fixture
def user(owner):
    """Makes a user with the grants given."""
    return partial(new_user, owner.server)
