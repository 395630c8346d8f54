"""Calls every route in the app's table, as callers who may not see or change what the request names."""

import re
from unittest.mock import Mock

import pytest
from litestar import Litestar, get

from evalog.server.access.guard import Access, with_every_rule_declared
from evalog.server.http.app import create_app
from tests.access.access_kit import User
from tests.access.route_samples import MARK, make_secrets, request_for, state_of
from tests.support.processes import unique

PUBLIC = {"/healthz", "/", "/{path}"}
# They answer a token that has no grants: with nothing in the list, or with nothing of anybody's.
HARMLESS = {
    *(
        f"GET /api/v1/{each}"
        for each in ("datasets", "traces", "traces/count", "metrics", "metrics/names", "runs")
    ),
    *(
        f"GET /api/v1/{each}"
        for each in ("rules", "rules/counts", "scoring-rules", "alerts", "flows", "experiments", "namespaces")
    ),
    *(f"GET /api/v1/access/{each}" for each in ("identity", "tokens", "grants", "audit")),
    *(
        f"GET /api/v1/{each}"
        for each in ("prices", "retention", "dashboard/metrics", "openapi", "openapi/openapi.json")
    ),
    *("POST /api/v1/traces/get", "GET /version"),
    *(
        f"POST /api/{each}/search"
        for each in ("2.0/mlflow/experiments", "3.0/mlflow/datasets", "3.0/mlflow/traces")
    ),
    "GET /api/3.0/mlflow/traces/batchGet",
    "GET /api/v1/dropped-spans",
    # To MLflow's client, deleting what does not exist is no error.
    *(f"DELETE /api/3.0/mlflow/datasets/{{dataset_id}}{each}" for each in ("", "/tags", "/tags/{key}")),
}
# What an ingest token gets an answer from. Those that name a trace are taken, and then left out of it.
SENDING = {
    *(
        "GET /api/v1/access/identity",
        "GET /version",
        "POST /v1/logs",
        "POST /v1/metrics",
        "POST /api/public/otel/v1/metrics",
        "POST /api/v1/traces/{trace_id}/assessments",
    ),
    *(
        "POST /api/public/scores",
        "POST /api/public/ingestion",
        "PATCH /api/2.0/mlflow/traces/{trace_id}/tags",
    ),
    *("POST /api/3.0/mlflow/traces", "POST /api/3.0/mlflow/traces/{trace_id}/assessments"),
}


def route_table():
    return [
        (str(method), route.path_format, handler.opt.get("access", Access.DATA))
        for route in create_app(Mock()).routes
        for handler in route.route_handlers
        for method in handler.http_methods
        if method != "OPTIONS"
    ]


def call(caller, method, route, it):
    """The status, and the text of the reply apart from what the request itself said."""
    target, arguments = request_for(method, route, it)
    reply = caller.request(method, target, **arguments, preload_content=False)
    is_stream = reply.headers.get("content-type", "").startswith("text/event-stream")
    text = "" if is_stream else reply.read().decode(errors="replace")
    reply.close()
    return reply.status, re.sub(rf"{it.name}[\w.]*", "", text) if reply.status >= 400 else text


def test_a_route_without_a_rule_stops_the_app_from_starting():
    @get("/forgotten")
    async def forgotten() -> None: ...

    with pytest.raises(TypeError, match="/forgotten declares no rule"):
        with_every_rule_declared(Litestar([forgotten], openapi_config=None))


@pytest.mark.filterwarnings("ignore::litestar.exceptions.LitestarDeprecationWarning")
@pytest.mark.slow
def test_every_route_refuses_those_who_lack_the_right(owner, user):
    it, table = make_secrets(owner, user()), route_table()
    elsewhere = unique("elsewhere")
    stranger, exporter = user(), user(ingest=elsewhere)
    at_home = (f"manage namespace {elsewhere}.*", f"manage experiment {elsewhere}", "run_code")
    neighbour = user(*at_home)
    reader = user(*at_home, f"read namespace {it.name}.x", f"read experiment {it.name}")
    before = state_of(owner, it)
    assert len(table) > 150
    assert {route for _, route, rule in table if rule is Access.PUBLIC} == PUBLIC
    guarded = [(method, route) for method, route, _ in table if route not in PUBLIC]

    def answered(caller, refusals):
        replies = {f"{method} {route}": call(caller, method, route, it) for method, route in guarded}
        assert {name for name, (status, _) in replies.items() if status >= 500} == set()
        leaks = {name for name, (_, text) in replies.items() if MARK in text}
        return {name for name, (status, _) in replies.items() if status not in refusals}, leaks

    assert answered(User(owner.server, None, None), {401}) == (set(), set())
    not_refused, leaks = answered(stranger, {403, 404})
    assert not_refused == HARMLESS, (
        "give a new route a valid request in route_samples.py, or add it to HARMLESS"
    )
    assert leaks == set()
    assert call(stranger, "GET", "/api/v1/rules/counts", it) == (200, "{}")
    assert answered(exporter, {403, 404}) == (SENDING, set())
    # Connections are shared by all who may run code.
    assert answered(neighbour, {})[1] == {"GET /api/v1/connections", "GET /api/v1/connections/find"}
    answered(reader, {})
    assert state_of(owner, it) == before

    # A sample that named nothing real would be refused whatever the rights, so each must work for the owner.
    narrowed = [
        (method, route)
        for method, route, rule in table
        if rule in (Access.DATA, Access.INGEST, Access.SIGNED_IN) and not route.endswith(("{rest}", "{path}"))
    ]
    for method, route in sorted(narrowed, key=lambda each: _destructiveness(*each)):
        status, text = call(owner, method, route, it)
        assert status == 200, (method, route, text)


def _destructiveness(method, route):
    # A run takes results only until it is cancelled, and has evidence only from then on.
    if route.endswith(("/runs/{run_id}/cancel", "/evidence")):
        return 1.5 if route.endswith("/cancel") else 1.6
    if method == "DELETE":
        return 3 if route.endswith("{dataset_id}") else 2
    return 4 if "delete" in route else method != "GET"
