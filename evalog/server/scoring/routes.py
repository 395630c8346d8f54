"""Routes for scoring rules."""

from evalog.schemas.api import scoring as api
from evalog.server.access.caller import Caller
from evalog.server.access.guard import Access
from evalog.server.http.routes import API, Routes
from evalog.server.scoring.service import ScoringRules

routes = Routes(f"{API}/scoring-rules", tags=["scoring rules"])


@routes.get(access=Access.DATA)
def list_scoring_rules(rules: ScoringRules) -> list[api.ScoringRuleInfo]:
    return rules.all()


@routes.post(access=Access.RUN_CODE)
def create_scoring_rule(rules: ScoringRules, caller: Caller, data: api.NewScoringRule) -> api.ScoringRuleInfo:
    return rules.create(caller, data)


@routes.get("/find", access=Access.DATA, description="`name` is a name or an id.")
def find_scoring_rule(rules: ScoringRules, name: str) -> api.ScoringRuleInfo:
    return rules.find(name)


@routes.patch("/{rule_id:str}", access=Access.RUN_CODE)
def pause_scoring_rule(
    rules: ScoringRules, caller: Caller, rule_id: str, data: api.Pause
) -> api.ScoringRuleInfo:
    return rules.pause(caller, rule_id, data.paused)


@routes.delete("/{rule_id:str}", access=Access.RUN_CODE)
def delete_scoring_rule(rules: ScoringRules, caller: Caller, rule_id: str) -> None:
    rules.delete(caller, rule_id)


@routes.get("/{rule_id:str}/counts", access=Access.DATA)
def count_scoring_outcomes(rules: ScoringRules, rule_id: str) -> api.ScoringCounts:
    return rules.counts(rule_id)
