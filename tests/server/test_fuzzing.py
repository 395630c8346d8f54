"""schemathesis against a real server: no request gets a 5xx, and none leaves a processor or a reactor stuck.

EVALOG_TEST_EXAMPLES and EVALOG_TEST_SEED make a longer or a different run.
"""

import os
from collections import defaultdict
from random import Random

import hypothesis
import pytest
import schemathesis
from litestar import Litestar, Router
from litestar.di import Provide
from litestar.openapi import OpenAPIConfig
from schemathesis import GenerationMode

from evalog.server.mlflow.feature import datasets, experiments, records, runs, traces
from tests.authoring.flow_api import FlowApi
from tests.monitoring.monitoring_kit import webhook_receiver
from tests.server.fuzzing import blended, made_real, populate, spoiled, valid_body

EXAMPLES = int(os.environ.get("EVALOG_TEST_EXAMPLES", "6"))
SEED = int(os.environ.get("EVALOG_TEST_SEED", "1"))
LEFT_OUT = {
    # These would run generated code, or call the addresses of generated connections.
    *("start_batch", "try_line", "resume_run", "create_scoring_rule"),
    # Its reply never ends. get_dashboard takes the same parameters.
    "watch_dashboard",
    # It pauses every writer, with 503. preview_erasure takes the same body.
    "request_erasure",
}


def mlflows_schema():
    """The server publishes none for MLflow's protocol, but its handlers are typed too."""

    def provider(_service):
        return Provide(lambda: None, sync_to_thread=False)

    groups = (experiments, datasets, records, traces, runs)
    handlers = [handler for routes in groups for handler in routes.handlers(provider, include_in_schema=True)]
    app = Litestar(
        [Router("/", route_handlers=handlers)],
        dependencies={"caller": provider(None)},
        logging_config=None,
        openapi_config=OpenAPIConfig(
            "MLflow",
            "3",
            operation_id_creator=lambda handler, _, path: f"mlflow_{path[3]}_{handler.handler_name}",
        ),
    )
    return app.openapi_schema.to_schema()


def name_of(operation):
    return operation.definition.raw["operationId"]


def destroys(operation):
    return any(word in name_of(operation) for word in ("delete_", "cancel_", "revoke_"))


def cases_of(operation):
    """Some fit the operation's schema, and some break it."""
    cases = []

    @hypothesis.seed(SEED)
    @hypothesis.settings(
        max_examples=EXAMPLES,
        database=None,
        deadline=None,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(hypothesis.strategies.one_of([operation.as_strategy(mode) for mode in GenerationMode]))
    def collect(case):
        cases.append(case)

    collect()
    return cases


def aim(case, name, real, random, webhook):
    case.path_parameters, case.query, case.body = made_real(
        [case.path_parameters, case.query, case.body], name, real, random
    )
    valid = valid_body(name, f"n{random.getrandbits(32)}", real["trace_id"][0])
    if valid and random.random() < 0.8:
        case.body, case.media_type = blended(valid, case.body, random), "application/json"
    if case.query and random.random() < 0.3:
        case.query = {key: each and str(each) for key, each in spoiled(case.query, random).items()}
    if isinstance(case.body, dict) and random.random() < 0.3:
        case.body = spoiled(case.body, random)
    # An alert's webhook is the one address that the server would call.
    if isinstance(case.body, dict) and case.body.get("webhook"):
        case.body["webhook"] = webhook


@pytest.mark.filterwarnings("ignore::litestar.exceptions.LitestarDeprecationWarning")
@pytest.mark.timeout(50 * EXAMPLES)
@pytest.mark.parametrize("own_server", ["embedded"], indirect=True)
def test_no_request_is_a_server_error(own_server):
    server, real, headers = own_server, populate(own_server), FlowApi(own_server).headers
    published = server.request("GET", "/api/v1/openapi/openapi.json").json()
    operations = [
        each.ok()
        for schema in (published, mlflows_schema())
        for each in schemathesis.openapi.from_dict(schema).get_all_operations()
    ]
    assert set(map(name_of, operations)) >= LEFT_OUT
    statuses, failures, random = defaultdict(list), [], Random(SEED)
    with webhook_receiver() as receiver:
        for operation in sorted(operations, key=destroys):
            for case in [] if (name := name_of(operation)) in LEFT_OUT else cases_of(operation):
                aim(case, name, real, random, receiver.url)
                reply = case.call(server.url, headers=headers, timeout=60, allow_redirects=False)
                statuses[name].append(reply.status_code)
                if reply.status_code >= 500:
                    failures.append(f"{reply.text} {name} {case.path_parameters} {case.query} {case.body!r}")
        assert not failures, "\n".join([*failures, server.output.read_text()])
        server.wait_for_processors()
        server.cli("status")
    assert "Traceback" not in server.output.read_text()
    never_accepted = [name for name, seen in statuses.items() if min(seen) >= 300]
    print(
        f"{sum(map(len, statuses.values()))} requests to {len(statuses)} operations; none passed {never_accepted}"
    )
    assert len(never_accepted) < len(statuses) / 4
