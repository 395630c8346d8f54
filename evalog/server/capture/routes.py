"""Routes for capture rules."""

from evalog.schemas.api import traces as api
from evalog.server.access.caller import Caller
from evalog.server.access.guard import Access
from evalog.server.capture.service import CaptureRules
from evalog.server.http.routes import API, Routes

routes = Routes(f"{API}/rules", tags=["capture rules"])


@routes.get(access=Access.DATA)
def list_rules(rules: CaptureRules) -> list[api.RuleInfo]:
    return rules.all()


@routes.post(access=Access.DATA, description="Creates a rule, or edits the one with this id and revision.")
def save_rule(rules: CaptureRules, caller: Caller, data: api.SaveRule) -> api.RuleInfo:
    return rules.save(caller, data)


@routes.get("/find", access=Access.DATA, description="`name` is a name or an id.")
def find_rule(rules: CaptureRules, name: str) -> api.RuleInfo:
    return rules.get(name)


@routes.get("/counts", access=Access.DATA, description="The counts of every rule, by its id.")
def count_all_rule_outcomes(rules: CaptureRules) -> dict[str, api.RuleCounts]:
    return rules.all_counts()


@routes.post("/preview", access=Access.DATA)
def preview_rule(rules: CaptureRules, data: api.PreviewRequest) -> list[api.PreviewItem]:
    return rules.preview(data)


@routes.delete("/{rule_id:str}", access=Access.DATA)
def delete_rule(rules: CaptureRules, caller: Caller, rule_id: str) -> None:
    rules.delete(caller, rule_id)


@routes.get("/{rule_id:str}/counts", access=Access.DATA)
def count_rule_outcomes(rules: CaptureRules, rule_id: str) -> api.RuleCounts:
    return rules.counts(rule_id)


@routes.post("/{rule_id:str}/backfill", access=Access.DATA)
def backfill_rule(rules: CaptureRules, rule_id: str, data: api.BackfillRequest) -> api.BackfillCounts:
    return rules.backfill(rule_id, data)
