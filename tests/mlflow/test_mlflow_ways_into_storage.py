"""What MLflow's client makes from a trace is redacted before it reaches the part of the log that stays."""

import pytest

from tests.support.kept_for_good import Planted


def use_a_trace(mlflow, name, text, user):
    from mlflow.entities import Feedback
    from mlflow.genai.datasets import create_dataset
    from mlflow.genai.scorers import scorer

    @mlflow.trace
    def reply(question):
        # MLflow first tries an app with tracing turned off.
        if span := mlflow.get_current_active_span():
            span.set_attribute("user.full_name", user)
        return question

    @scorer
    def quotes(inputs, outputs):
        return Feedback(value=True, rationale=f"{inputs} {outputs}")

    reply(text)
    mlflow.flush_trace_async_logging()
    mlflow.log_expectation(trace_id=mlflow.get_last_active_trace_id(), name="expected_response", value=text)
    frame, traces = mlflow.search_traces(), mlflow.search_traces(return_type="list")
    create_dataset(f"{name}-frame").merge_records(frame)
    create_dataset(f"{name}-list").merge_records(traces)
    mlflow.genai.evaluate(frame, [quotes])
    mlflow.genai.evaluate(traces, [quotes])
    mlflow.genai.evaluate([{"inputs": {"question": text}}], [quotes], reply)


@pytest.mark.parametrize("client", [("mlflow-newest", "embedded")], indirect=True)
def test_merging_and_evaluating_traces(client, embedded, name):
    planted = Planted(name)
    client(use_a_trace, text=planted.text, user=planted.name)
    planted.assert_not_kept(embedded)
