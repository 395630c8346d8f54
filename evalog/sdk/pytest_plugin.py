"""Makes a failed gate fail the test that ran it, even with no `assert`.

pytest loads this in every project that has evalog installed, so it imports nothing that is slow.
"""

from collections.abc import Generator
from typing import Any

import pytest

from evalog.sdk.runs.gate_watch import FailedGate, watches

_WATCH = pytest.StashKey[list[FailedGate]]()


def _fail_if_unread(gates: list[FailedGate]) -> None:
    if unread := [gate.report for gate in gates if not gate.was_read]:
        pytest.fail("\n\n".join(unread), pytrace=False)


@pytest.hookimpl(hookwrapper=True)
def pytest_fixture_setup(request: pytest.FixtureRequest) -> Generator[None, Any, None]:
    """A fixture may leave its verdict for tests to read, so it is checked only when the fixture ends."""
    gates: list[FailedGate] = []
    watches.append(gates)
    yield
    watches.pop()
    if gates:
        request.addfinalizer(lambda: _fail_if_unread(gates))


class _Tests:
    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, Any, None]:
        item.stash[_WATCH] = gates = list[FailedGate]()
        watches.append(gates)
        yield
        watches.pop()
        # pytest shows these if the test fails. For `assert run.gate(…)` it would show only a shortened repr.
        for gate in gates:
            if gate.was_read:
                item.add_report_section("call", "evalog gate", gate.report)


def pytest_configure(config: pytest.Config) -> None:
    # A plugin has one function for each hook, and this one needs both to wrap a test and to follow it.
    config.pluginmanager.register(_Tests())


@pytest.hookimpl(trylast=True)
def pytest_runtest_call(item: pytest.Item) -> None:
    """Runs after the test itself, unless that raised."""
    _fail_if_unread(item.stash[_WATCH])
