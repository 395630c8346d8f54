"""Routes for capture rules."""

from litestar import Router

from evalog.schemas.api import traces as api
from evalog.server.access.caller import Caller
from evalog.server.access.guard import Access
from evalog.server.http.routes import delete, get, post
from evalog.server.wiring import Services


@get("/", access=Access.DATA)
def list_rules(services: Services) -> list[api.RuleInfo]:
    return services.rules.all()


@post("/", access=Access.DATA, description="Creates a rule, or edits the one with this id and revision.")
def save_rule(services: Services, caller: Caller, data: api.SaveRule) -> api.RuleInfo:
    return services.rules.save(caller, data)


@get("/find", access=Access.DATA, description="`name` is a name or an id.")
def find_rule(services: Services, name: str) -> api.RuleInfo:
    return services.rules.get(name)


@get("/counts", access=Access.DATA, description="The counts of every rule, by its id.")
def count_all_rule_outcomes(services: Services) -> dict[str, api.RuleCounts]:
    return services.rules.all_counts()


@post("/preview", access=Access.DATA)
def preview_rule(services: Services, data: api.PreviewRequest) -> list[api.PreviewItem]:
    return services.rules.preview(data)


@delete("/{rule_id:str}", access=Access.DATA)
def delete_rule(services: Services, caller: Caller, rule_id: str) -> None:
    services.rules.delete(caller, rule_id)


@get("/{rule_id:str}/counts", access=Access.DATA)
def count_rule_outcomes(services: Services, rule_id: str) -> api.RuleCounts:
    return services.rules.counts(rule_id)


@post("/{rule_id:str}/backfill", access=Access.DATA)
def backfill_rule(services: Services, rule_id: str, data: api.BackfillRequest) -> api.RuleCounts:
    return services.rules.backfill(rule_id, data)


router = Router(
    "/rules",
    tags=["capture rules"],
    route_handlers=[
        list_rules,
        save_rule,
        find_rule,
        preview_rule,
        delete_rule,
        count_rule_outcomes,
        count_all_rule_outcomes,
        backfill_rule,
    ],
)
