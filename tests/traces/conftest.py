"""Fixtures for the tests of capture."""

import pytest

import evalog


@pytest.fixture
def rule_for(ds, name):
    made = []

    def create(filter=None, **options):
        made.append(evalog.create_capture_rule(f"{name}-{len(made)}", ds, filter, experiment=name, **options))
        return made[-1]

    yield create
    for rule in made:
        rule.delete()
