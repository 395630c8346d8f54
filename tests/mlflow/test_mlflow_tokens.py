"""The real client on a server that needs a login."""

import evalog
from tests.access.access_kit import new_user, owner_of
from tests.support.processes import Server


def as_holder(mlflow, datasets, refusal, guarded_url, token, name):
    import os

    os.environ["MLFLOW_TRACKING_TOKEN"] = token
    try:
        mlflow.set_tracking_uri(guarded_url)
        mlflow.set_experiment(name)
        with mlflow.start_span("answer") as span:
            span.set_inputs({"question": "q"})
        mlflow.flush_trace_async_logging()
        mlflow.log_feedback(trace_id=span.trace_id, name="thumbs_up", value=True)
        refusals = [refusal(datasets.create_dataset, name=f"main.{schema}.t") for schema in ("cx", "hr")]
        return [span.trace_id, [each and each[0] for each in refusals]]
    finally:
        del os.environ["MLFLOW_TRACKING_TOKEN"]


def test_the_tracking_token_carries_its_rights(embedded, mlflow_clients, tmp_path, name):
    server, denied = Server(tmp_path), "PERMISSION_DENIED"
    try:
        with owner_of(server.start("--require-login")):
            app = new_user(server, ingest=name)
            ana = new_user(server, f"write experiment {name}", "create namespace main.cx")
            for user, expected in ((app, [denied, denied]), (ana, [None, denied])):
                trace_id, refusals = mlflow_clients("mlflow-newest").call(
                    embedded.url, name, as_holder, guarded_url=server.url, token=user.token
                )
                assert refusals == expected
                user.wait_for_processors()
                trace = evalog.get_trace(trace_id)
                [feedback] = trace.assessments
                assert (trace.experiment, feedback.author, feedback.author_verified) == (
                    name,
                    user.name,
                    True,
                )
    finally:
        server.kill()
