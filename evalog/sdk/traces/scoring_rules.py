"""Scoring rules. Creating or changing one needs the right "run_code", since the server runs the rule's flow."""

import uuid
from pathlib import Path
from typing import Any

from evalog.flows.loading.flow import load_flow
from evalog.schemas.api.scoring import ScoringCounts, ScoringRuleInfo, ScoringSettings
from evalog.sdk.client import current_client
from evalog.sdk.owner import owner_client


class ScoringRule:
    """A rule that scores a sample of traces with a flow as they arrive.

    Its attributes show what the last call read or changed; they do not update by themselves.
    """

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
        """Counts what happened to the traces that the rule sampled. Expired traces are not counted."""
        return current_client().get(f"{self._path}/counts", ScoringCounts)

    def pause(self) -> None:
        """Stops scoring until `resume` is called."""
        self.info = owner_client().call("PATCH", self._path, ScoringRuleInfo, {"paused": True})

    def resume(self) -> None:
        """Scores traces again from now on. Those that arrived during the pause are not scored."""
        self.info = owner_client().call("PATCH", self._path, ScoringRuleInfo, {"paused": False})

    def delete(self) -> None:
        """Deletes the rule. The scores that it gave are kept."""
        owner_client().call("DELETE", self._path, type(None))


def create_scoring_rule(
    name: str, flow: str | Path, filter: str | None = None, **settings: Any
) -> ScoringRule:
    """Creates a rule that scores a sample of the matching traces, from now on.

    The rule keeps a copy of the flow, so later edits to the folder do not affect it. `settings` are the fields of
    ScoringSettings.
    """
    loaded = load_flow(flow, settings.get("variant"))
    rule = {
        "rule_id": f"s-{uuid.uuid4().hex}",
        "name": name,
        "settings": {"flow": loaded.name, "filter": filter, **settings},
        "flow_files": loaded.snapshot(),
    }
    return ScoringRule(owner_client().post("/scoring-rules", ScoringRuleInfo, rule))


def get_scoring_rule(name: str) -> ScoringRule:
    """Returns the scoring rule with this name or id."""
    return ScoringRule(current_client().get("/scoring-rules/find", ScoringRuleInfo, name=name))


def list_scoring_rules() -> list[ScoringRule]:
    """Returns the scoring rules that you can see."""
    return [ScoringRule(info) for info in current_client().get("/scoring-rules", list[ScoringRuleInfo])]
