"""Scoring rules. Creating or changing one needs the right run_code, since the server runs its flow."""

import uuid
from pathlib import Path
from typing import Any

from evalog.flows.loading.flow import load_flow
from evalog.schemas.api.scoring import ScoringCounts, ScoringRuleInfo, ScoringSettings
from evalog.sdk.client import current_client
from evalog.sdk.owner import owner_client


class ScoringRule:
    """A standing rule. Its attributes are as of the last call that read or changed it."""

    def __init__(self, info: ScoringRuleInfo) -> None:
        self._path = f"/scoring-rules/{info.rule_id}"
        self.info = info
        self.rule_id = info.rule_id
        self.name = info.name

    def __repr__(self) -> str:
        return f"<ScoringRule {self.name} with {self.settings.flow}>"

    @property
    def settings(self) -> ScoringSettings:
        return self.info.settings

    @property
    def paused(self) -> bool:
        return self.info.paused

    def counts(self) -> ScoringCounts:
        """What became of the traces that it sampled, among those still retained."""
        return current_client().get(f"{self._path}/counts", ScoringCounts)

    def pause(self) -> None:
        self.info = owner_client().call("PATCH", self._path, ScoringRuleInfo, {"paused": True})

    def resume(self) -> None:
        """Scores traces from now on, not those of the pause."""
        self.info = owner_client().call("PATCH", self._path, ScoringRuleInfo, {"paused": False})

    def delete(self) -> None:
        """The scores that it gave stay."""
        owner_client().call("DELETE", self._path, type(None))


def create_scoring_rule(
    name: str, flow: str | Path, filter: str | None = None, **settings: Any
) -> ScoringRule:
    """From now on, the flow as it is now scores a sample of matching traces. See ScoringSettings for `settings`."""
    loaded = load_flow(flow, settings.get("variant"))
    rule = {
        "rule_id": f"s-{uuid.uuid4().hex}",
        "name": name,
        "settings": {"flow": loaded.name, "filter": filter, **settings},
        "flow_files": loaded.snapshot(),
    }
    return ScoringRule(owner_client().post("/scoring-rules", ScoringRuleInfo, rule))


def get_scoring_rule(name: str) -> ScoringRule:
    return ScoringRule(current_client().get("/scoring-rules/find", ScoringRuleInfo, name=name))


def list_scoring_rules() -> list[ScoringRule]:
    return [ScoringRule(info) for info in current_client().get("/scoring-rules", list[ScoringRuleInfo])]
