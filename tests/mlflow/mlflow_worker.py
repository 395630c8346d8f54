"""Runs in an environment that has MLflow: executes each function that it is sent, and answers with JSON."""

import inspect
import json
import os
import sys
import traceback

import mlflow
import mlflow.genai.datasets


def refusal(call, *arguments, **named):
    """The code and message of the error that the call raises, or None."""
    try:
        call(*arguments, **named)
    except mlflow.MlflowException as error:
        return [error.error_code, error.message]
    return None


def answer(request):
    mlflow.set_tracking_uri(request["url"])
    experiment = mlflow.set_experiment(request["experiment"])
    scope = {}
    exec(request["source"], scope)
    function = scope[request["name"]]
    on_offer = {
        "mlflow": mlflow,
        "datasets": mlflow.genai.datasets,
        "refusal": refusal,
        "name": experiment.name,
    }
    asked = {name: on_offer[name] for name in inspect.signature(function).parameters if name in on_offer}
    return function(**asked | request["arguments"])


replies = os.fdopen(os.dup(1), "w")
# Whatever MLflow prints must not be taken for a reply.
os.dup2(2, 1)
for line in sys.stdin:
    try:
        reply = json.dumps({"value": answer(json.loads(line))})
    except Exception:
        reply = json.dumps({"error": traceback.format_exc()})
    print(reply, file=replies, flush=True)
