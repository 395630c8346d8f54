"""MLflow's tracing against evalog."""

import evalog
from tests.flows.model_server import ModelServer
from tests.support.processes import eventually
from tests.support.spans import chat_trace, id_of, send


def traced(mlflow, questions):
    @mlflow.trace(span_type="RETRIEVER")
    def look_up(question):
        return [{"page_content": "Refunds take a week.", "metadata": {"doc_uri": "refunds.md"}}]

    @mlflow.trace
    def answer(question):
        mlflow.update_current_trace(
            tags={"length": str(len(question))},
            metadata={"mlflow.trace.session": "chat-1", "mlflow.trace.user": "customer-7"},
        )
        look_up(question)
        return f"About {question}"

    ids = []
    for question in questions:
        answer(question)
        ids.append(mlflow.get_last_active_trace_id())
    mlflow.flush_trace_async_logging()
    return ids


def test_a_trace_and_its_assessments_read_back_in_both_clients(client, name):
    [trace_id] = client(traced, questions=["refunds"])

    def judge(mlflow, trace_id):
        from mlflow.entities import Expectation

        mlflow.log_feedback(trace_id=trace_id, name="thumbs_up", value=False, rationale="Vague")
        mlflow.log_expectation(trace_id=trace_id, name="expected_facts", value=["a week"])
        days = mlflow.log_expectation(trace_id=trace_id, name="days", value=3)
        mlflow.update_assessment(trace_id, days.assessment_id, Expectation(name="days", value=4))
        mistake = mlflow.log_feedback(trace_id=trace_id, name="mistake", value=1)
        mlflow.delete_assessment(trace_id, mistake.assessment_id)
        trace = mlflow.get_trace(trace_id)
        spans = [[span.name, span.span_type, span.inputs] for span in trace.data.spans]
        judged = [[each.name, each.value, each.rationale] for each in trace.info.assessments]
        return (
            trace.info.state.value,
            trace.info.tags["length"],
            spans,
            judged,
            mlflow.get_trace("tr-" + "1" * 32),
        )

    inputs = {"question": "refunds"}
    assert client(judge, trace_id=trace_id) == [
        "OK",
        "7",
        [["answer", "UNKNOWN", inputs], ["look_up", "RETRIEVER", inputs]],
        [["thumbs_up", False, "Vague"], ["expected_facts", ["a week"], None], ["days", 4, None]],
        None,
    ]
    ours = evalog.get_trace(trace_id)
    assert (ours.experiment, ours.session_id, ours.user_id) == (name, "chat-1", "customer-7")
    assert (ours.context, ours.values("feedback")) == ("Refunds take a week.", {"thumbs_up": False})
    assert repr(ours.values("expectation")["days"]) == "4"


def test_search_filters_orders_and_pages(client):
    ids = client(traced, questions=["a", "bb", "ccc"])

    def search(mlflow, refusal, ids):
        def found(text=None, **options):
            traces = mlflow.search_traces(filter_string=text, return_type="list", **options)
            return [ids.index(trace.info.trace_id) for trace in traces]

        mlflow.log_feedback(trace_id=ids[0], name="good", value=True)
        mlflow.set_trace_tag(ids[2], "length", "2")
        mlflow.delete_trace_tag(ids[0], "length")
        api, where = mlflow.MlflowClient(), [mlflow.get_trace(ids[0]).info.experiment_id]
        first = api.search_traces(locations=where, max_results=2)
        rest = api.search_traces(locations=where, max_results=2, page_token=first.token)
        return {
            "oldest": found(order_by=["timestamp_ms ASC"]),
            "tag": found("tags.length = '2'"),
            "replaced": found("tags.length = '3'") + found("tags.length = '1'"),
            "session": found("metadata.`mlflow.trace.session` = 'chat-1' AND trace.status = 'OK'"),
            "feedback": found("feedback.good = 'true'"),
            "failed": found("attributes.status = 'ERROR'"),
            "pages": [len(first), len(rest), bool(rest.token)],
            "bad": refusal(found, "colour = 'red'")[0],
            "deleted": [api.delete_traces(where[0], trace_ids=[ids[1]]), found()],
        }

    assert client(search, ids=ids) == {
        "oldest": [0, 1, 2],
        "tag": [2, 1],
        "replaced": [],
        "session": [2, 1, 0],
        "feedback": [0],
        "failed": [],
        "pages": [2, 1, False],
        "bad": "INVALID_PARAMETER_VALUE",
        "deleted": [1, [2, 0]],
    }


def test_rules_capture_and_merging_traces_redacts(client, name):
    captured = evalog.create_dataset(f"{name}_captured")
    evalog.create_capture_rule(name, dataset=captured.name, experiment=name, filter="user_id = 'customer-7'")
    [trace_id] = client(traced, questions=["mail pat@example.com"])

    def merge(mlflow, datasets, name):
        ds = datasets.create_dataset(name)
        ds.merge_records(mlflow.search_traces(return_type="list"))
        ds.merge_records(mlflow.search_traces())
        return [each.source_data for each in ds.to_df()["source"]]

    assert client(merge) == [{"trace_id": trace_id, "session_id": "chat-1"}]
    [record] = evalog.get_dataset(name).records()
    assert (record.inputs, record.outputs) == ({"question": "mail [EMAIL]"}, "About mail [EMAIL]")
    assert record.source == {"trace": {"trace_id": trace_id[3:]}}
    assert [each.inputs for each in eventually(lambda: list(captured.records()))] == [record.inputs]


def test_autolog_reaches_the_metrics(embedded, mlflow_clients, name):
    def chat(mlflow, address):
        import openai

        mlflow.openai.autolog()
        model = openai.OpenAI(base_url=address, api_key="unused")
        model.chat.completions.create(model="gpt-4o-mini", messages=[{"role": "user", "content": "Hello"}])
        mlflow.openai.autolog(disable=True)
        return mlflow.get_trace(mlflow.get_last_active_trace_id(), flush=True).info.trace_id

    with ModelServer(lambda request: "Hi") as model:
        address = f"http://127.0.0.1:{model.server_port}/v1"
        trace = evalog.get_trace(
            mlflow_clients("mlflow-newest").call(embedded.url, name, chat, address=address)
        )
    assert (trace.question, trace.answer, trace.llm_calls) == ("Hello", "Hi", 1)
    assert (
        sum(point.value for point in evalog.query_metrics("traces", aggregate="count", experiment=name)) == 1
    )


def test_the_client_reads_a_trace_of_another_library(embedded, mlflow_clients, name):
    send(embedded, name, spans := chat_trace("Where is my order?"))

    def read(mlflow):
        [trace] = mlflow.search_traces(return_type="list")
        return trace.info.trace_id, trace.info.request_preview, trace.data.spans[0].inputs

    trace_id, preview, inputs = mlflow_clients("mlflow").call(embedded.url, name, read)
    assert (trace_id, preview) == (f"tr-{id_of(spans)}", "Where is my order?")
    assert inputs == evalog.get_trace(trace_id).inputs
