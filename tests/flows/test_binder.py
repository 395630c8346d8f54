"""Properties of the input binder, on random flows, mappings and rows."""

import random
from collections import Counter
from pathlib import Path

import pytest

from evalog.evaluation.binding import Binder, Defaults, Field, Missing, Source
from evalog.flows.graph import Graph
from evalog.flows.loading.definition import Definition, InputDefinition
from evalog.flows.loading.flow import Flow
from evalog.schemas.errors import InvalidInputError

SETTINGS = ("style", "limit", "scale")
NAMES = ("answer", "question", "ground_truth", *SETTINGS)
# Each origin gives its own number, so an input's value shows where it came from.
DEFAULT, LITERAL, MAPPED, SAME_NAME, GIVEN = range(1, 6)


class Dicts(Source):
    def __init__(self, columns, defaults):
        self.columns, self.defaults = columns, defaults

    def field_at(self, reference, input_name):
        return Field(lambda row: row.get(reference[2:-1], Missing(reference)), reference)

    def field_named(self, input_name):
        return self.field_at(f"${{{input_name}}}", input_name) if input_name in self.columns else None


def some(rng, names, share=0.5):
    return [name for name in names if rng.random() < share]


def random_flow(rng):
    inputs = {
        name: InputDefinition("int", default=rng.choice([None, str(DEFAULT)]), optional=rng.random() < 0.4)
        for name in some(rng, rng.sample(NAMES, len(NAMES)))
    }
    return Flow("random", Path("flow.dag.yaml"), Definition(inputs=inputs), Graph((), {}))


def allowed_values(name, declared, defaults, mapping, row):
    """The values that the manual allows an input to take on this row, best first."""
    if mapping.get(name) == str(LITERAL):
        found = [LITERAL]
    elif name in mapping:
        found = [row["other"]] if "other" in row else []
    else:
        column = [row[name]] if name in row else []
        default = [DEFAULT] if declared.default and (name in SETTINGS or defaults is Defaults.FIRST) else []
        found = column + default if defaults is Defaults.SETTINGS_LAST else default + column
    return found + [None] * declared.optional


@pytest.mark.parametrize("defaults", Defaults)
def test_each_input_takes_the_best_value_allowed_or_its_line_does_not_run(defaults):
    rng, seen = random.Random(14), Counter()
    for _ in range(1500):
        flow, columns = random_flow(rng), some(rng, NAMES, 0.7)
        inputs = flow.definition.inputs
        mapping = {name: rng.choice(["${other}", str(LITERAL)]) for name in some(rng, NAMES, 0.3)}
        fullest = dict.fromkeys(columns, SAME_NAME) | {"other": MAPPED}
        if not all(allowed_values(name, each, defaults, mapping, fullest) for name, each in inputs.items()):
            with pytest.raises(InvalidInputError, match="has no value and no default"):
                Binder(flow, Dicts(columns, defaults), mapping)
            seen["refused"] += 1
            continue
        binder = Binder(flow, Dicts(columns, defaults), mapping)
        assert list(binder.ignored) == [name for name in mapping if name not in inputs]
        # A resumed run and a restarted rule are built from the mapping that the first binder reported.
        again = Binder(flow, Dicts(columns, defaults), binder.mapping)
        for _ in range(4):
            row = {name: fullest[name] if rng.random() < 0.9 else "bad" for name in some(rng, fullest, 0.8)}
            given = dict.fromkeys(some(rng, inputs, 0.1), GIVEN)
            best = {
                name: [GIVEN] if name in given else allowed_values(name, each, defaults, mapping, row)[:1]
                for name, each in inputs.items()
            }
            binding = binder.bind(row, given)
            status = binding.verdict[0] if binding.verdict else "runs"
            seen[status] += 1
            assert binding.is_incomplete == ([] in best.values())
            assert status == (
                "skipped" if [] in best.values() else "failed" if ["bad"] in best.values() else "runs"
            )
            if status == "runs":
                assert list(binding.inputs.items()) == [(name, value) for name, [value] in best.items()]
            # No default is used without being reported.
            assert {name for name in best if best[name] == [DEFAULT]} <= binder.defaults.keys()
            if defaults is not Defaults.SETTINGS_LAST:
                assert again.bind(row, given) == binding
    assert min(seen[outcome] for outcome in ("refused", "runs", "skipped", "failed")) > 50
