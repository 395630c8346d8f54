"""The settings that events hold as JSON have types of their own, so the API can change without harming them."""

import json
import random
from typing import ClassVar

import msgspec
import pytest
from msgspec import inspect

from evalog.schemas.api.monitoring import AlertSettings, PanelSettings
from evalog.schemas.api.runs import RunReport, RunSetup
from evalog.schemas.api.scoring import ScoringSettings
from evalog.schemas.api.traces import RuleSettings
from evalog.schemas.errors import IntegrityError
from evalog.schemas.events.base import Actor
from evalog.schemas.events.catalog import CaptureRuleSaved, ScoringRuleCreated
from evalog.schemas.events.monitoring import AlertSaved, PanelSaved
from evalog.schemas.settings.base import StoredSettings
from evalog.schemas.settings.monitoring import PanelSettingsV1
from evalog.server.alerts.catalog import AlertCatalog
from evalog.server.capture.catalog import CaptureRuleCatalog
from evalog.server.dashboards.catalog import PanelCatalog
from evalog.server.scoring.catalog import ScoringRuleCatalog
from evalog.streams.logs.base import CATALOG
from evalog.streams.logs.topic import Topic
from tests.support.in_process import catalog_of


def any_value(kind, chance):
    """A value of one of msgspec's types, which is unlikely to be a default."""
    match kind:
        case inspect.StructType():
            return kind.cls(**{field.name: any_value(field.type, chance) for field in kind.fields})
        case inspect.UnionType():
            return any_value(chance.choice(kind.types), chance)
        case inspect.LiteralType():
            return chance.choice(kind.values)
        case inspect.ListType():
            return [any_value(kind.item_type, chance)]
        case inspect.DictType():
            return {any_value(kind.key_type, chance): any_value(kind.value_type, chance)}
        case inspect.NoneType():
            return None
        case inspect.BoolType():
            return chance.random() < 0.5
        case inspect.IntType():
            return chance.randrange(1, 200)
        case inspect.FloatType():
            return chance.random()
    return f"é {chance.random()}"


@pytest.mark.parametrize(
    "api_type", [RuleSettings, ScoringSettings, PanelSettings, AlertSettings, RunSetup, RunReport]
)
def test_every_field_of_the_api_survives_being_stored(api_type):
    chance = random.Random(1)
    for _ in range(30):
        given = any_value(inspect.type_info(api_type), chance)
        stored = given.to_stored()
        if api_type is RuleSettings:
            # A reply leaves out the splits of a rule that has none.
            given.splits = given.splits or msgspec.UNSET
        assert api_type.from_stored(type(stored).from_json(stored.to_json())) == given


def test_unknown_fields_and_values_past_the_apis_limits_do_not_stop_the_catalog(log):
    def settings(**fields):
        return json.dumps({"added_later": True, **fields})

    header = {"time": 1, "actor": Actor("tester")}
    for event in (
        CaptureRuleSaved("r", 1, "rule", "d", settings(mapping={"added_later": 1, "span": "s"}), **header),
        ScoringRuleCreated("s", "scoring", settings(flow="f", concurrency=1000), "digest", [], **header),
        PanelSaved("app", settings(title="panel", metric="m" * 400), panel_id="p", **header),
        AlertSaved(1, "alert", settings(metric="traces", threshold=2), None, alert_id="a", **header),
    ):
        Topic(log, CATALOG).append(CATALOG, event)
    state = catalog_of(log).state
    assert state[CaptureRuleCatalog].find("rule").settings.mapping.span == "s"
    assert [rule.settings.concurrency for rule in state[ScoringRuleCatalog].all()] == [1000]
    assert state[PanelCatalog].with_id("p").settings.metric == "m" * 400
    assert state[AlertCatalog].find("alert").info.settings.threshold == 2


class PanelSettingsV2(StoredSettings, kw_only=True):
    previous: ClassVar = PanelSettingsV1

    heading: str
    metrics: list[str]

    @classmethod
    def from_previous(cls, older):
        return cls(heading=older.title, metrics=[older.metric])


def test_a_later_version_reads_the_earlier_one_but_not_the_reverse():
    first = PanelSettingsV1(title="Cost", metric="cost").to_json()
    second = PanelSettingsV2.from_json(first)
    assert msgspec.structs.astuple(second) == ("Cost", ["cost"])
    assert json.loads(second.to_json())["version"] == 2
    assert PanelSettingsV2.from_json(second.to_json()) == second
    with pytest.raises(IntegrityError, match="did a newer evalog write it"):
        PanelSettingsV1.from_json(second.to_json())
