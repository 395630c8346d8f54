"""Routes for scoring rules."""

from litestar import Router

from evalog.schemas.api import scoring as api
from evalog.server.access.caller import Caller
from evalog.server.access.guard import Access
from evalog.server.http.routes import delete, get, patch, post
from evalog.server.wiring import Services


@get("/", access=Access.DATA)
def list_scoring_rules(services: Services) -> list[api.ScoringRuleInfo]:
    return services.scoring_rules.all()


@post("/", access=Access.RUN_CODE)
def create_scoring_rule(services: Services, caller: Caller, data: api.NewScoringRule) -> api.ScoringRuleInfo:
    return services.scoring_rules.create(caller, data)


@get("/find", access=Access.DATA, description="`name` is a name or an id.")
def find_scoring_rule(services: Services, name: str) -> api.ScoringRuleInfo:
    return services.scoring_rules.find(name)


@patch("/{rule_id:str}", access=Access.RUN_CODE)
def pause_scoring_rule(
    services: Services, caller: Caller, rule_id: str, data: api.Pause
) -> api.ScoringRuleInfo:
    return services.scoring_rules.pause(caller, rule_id, data.paused)


@delete("/{rule_id:str}", access=Access.RUN_CODE)
def delete_scoring_rule(services: Services, caller: Caller, rule_id: str) -> None:
    services.scoring_rules.delete(caller, rule_id)


@get("/{rule_id:str}/counts", access=Access.DATA)
def count_scoring_outcomes(services: Services, rule_id: str) -> api.ScoringCounts:
    return services.scoring_rules.counts(rule_id)


router = Router(
    "/scoring-rules",
    tags=["scoring rules"],
    route_handlers=[
        *(list_scoring_rules, create_scoring_rule, find_scoring_rule),
        *(pause_scoring_rule, delete_scoring_rule, count_scoring_outcomes),
    ],
)
