"""The plugin, as pytest loads it from its entry point in a user's project."""

import subprocess
import sys
from xml.etree import ElementTree

import pytest

PROJECT = """
import sys
import unittest

import pytest

LOADED_AT_START = set(sys.modules)

import evalog


def test_the_plugin_loads_little():
    assert "evalog.sdk.pytest_plugin" in LOADED_AT_START
    assert not LOADED_AT_START & {"msgspec", "evalog.schemas", "evalog.sdk.client"}


def scored(value):
    rows = [{"inputs": {"n": n}, "outputs": value} for n in range(10)]
    return evalog.evaluate(rows, [evalog.scorer(name="s")(lambda outputs: outputs)])


GOOD, BAD = scored(1), scored(0)


@pytest.fixture(scope="module")
def verdict():
    return BAD.gate(GOOD)


@pytest.fixture
def forgotten():
    BAD.gate(GOOD)


def test_bare(): BAD.gate(GOOD)
def test_printed(): print(BAD.gate(GOOD))
def test_asserted(): assert BAD.gate(GOOD)
def test_in_a_fixture(forgotten): pass
def test_passing(): GOOD.gate(BAD)
def test_negated(): assert not BAD.gate(GOOD)
def test_reasons(): assert "regressed" in BAD.gate(GOOD).reasons[0]
def test_not_yet_read(verdict): pass
def test_read_later(verdict): assert verdict.passed is False


@pytest.mark.xfail(strict=True)
def test_expected(): BAD.gate(GOOD)


class TestOldStyle(unittest.TestCase):
    def test_method(self): BAD.gate(GOOD)
"""


@pytest.mark.slow
@pytest.mark.parametrize("server", ["embedded"], indirect=True)
def test_a_failed_gate_fails_a_test_that_ignores_it(server, tmp_path):
    (tmp_path / "test_app.py").write_text(PROJECT)
    command = [sys.executable, "-m", "pytest", "--junit-xml=report.xml"]
    shown = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    cases = list(ElementTree.parse(tmp_path / "report.xml").iter("testcase"))
    faults = {case.get("name"): it.text for case in cases for it in case if it.tag in ("failure", "error")}
    unread = {"test_bare", "test_printed", "test_in_a_fixture", "test_method"}
    assert len(cases) == 12 and set(faults) == {*unread, "test_asserted"}, shown
    assert all("Failed: s regressed by -1 over 10 pairs" in faults[name] for name in unread)
    assert "Failed: s regressed" in shown.partition("Captured evalog gate call")[2].partition("____")[0]
