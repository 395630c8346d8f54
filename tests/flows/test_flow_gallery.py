import pytest

from evalog.evaluation.batch.flow_run import try_flow
from evalog.evaluation.batch.sources import FileRows
from evalog.evaluation.scorers.base import Row
from evalog.evaluation.scorers.flows import FlowScorer, default_scorers
from evalog.evaluation.scorers.row_inputs import find_input
from evalog.evaluation.scorers.scorer_run import ScorerRun
from evalog.flows.judging import read_rating, read_yes_no
from evalog.flows.loading.flow import clone_flow, gallery_names, load_flow
from evalog.models.connections import OpenAIConnection
from evalog.schemas.errors import InvalidInputError
from evalog.schemas.lines import LineCounts
from evalog.schemas.traces import Document, Span, Trace
from tests.flows.flow_kit import dataset, run_flow
from tests.flows.model_server import ModelServer

QA = {"question": "Which planet?", "answer": "It is Mars."}
RATED = "Mostly so.\nScore: 4"


def lookup(server):
    return {"local": OpenAIConnection("key", base_url=server.url)}.__getitem__


def rated(name):
    return {name: 4, f"{name}_pass_rate(%)": 100}


@pytest.mark.parametrize(
    ("name", "inputs", "reply", "metrics"),
    [
        ("classification_accuracy", {"groundtruth": "Spam", "prediction": "spam"}, None, {"accuracy": 1}),
        ("f1_score", {"answer": "The red, red fox", "ground_truth": "a red hen"}, None, {"f1_score": 0.4}),
        ("embedding_similarity", {"answer": "ab", "ground_truth": "bc"}, None, {"ada_similarity": 0.5}),
        (
            "document_recall",
            {
                "retrieved_context": ["a", "c"],
                "expected_retrieved_context": [{"doc_uri": "a"}, {"doc_uri": "b"}],
            },
            None,
            {"document_recall": 0.5},
        ),
        (
            "groundedness",
            {"answer": "It is Mars.", "context": "Mars is red."},
            RATED,
            rated("gpt_groundedness"),
        ),
        ("relevance", QA | {"context": "Mars is red."}, RATED, rated("gpt_relevance")),
        ("coherence", QA, RATED, rated("gpt_coherence")),
        ("fluency", QA, RATED, rated("gpt_fluency")),
        ("gpt_similarity", QA | {"ground_truth": "The red one."}, RATED, rated("gpt_similarity")),
        ("correctness", QA | {"expected_response": "Venus."}, "Mostly so.\nVerdict: no", {"correctness": 0}),
        ("guidelines", QA | {"guidelines": "Be brief."}, "Mostly so.\nVerdict: yes", {"guidelines": 1}),
    ],
)
@pytest.mark.slow
def test_each_flow(name, inputs, reply, metrics):
    flow = load_flow(f"gallery/{name}").with_connection("local")
    with ModelServer(lambda request: reply) as server:
        line, run = try_flow(flow, inputs, connections=lookup(server))
    assert run.metrics == pytest.approx(metrics)
    if reply:
        assert line.notes[name].rationale == "Mostly so."
        assert all(value in server.requests[0].text for value in inputs.values())


def test_a_clone_of_pairwise_relevance(tmp_path):
    flow = clone_flow("gallery/pairwise-relevance", tmp_path).with_connection("local", "judge-model")
    with ModelServer(lambda request: "Score: 90" if "Mars" in request.text else "Score: 10") as server:
        _, run = try_flow(flow, QA | {"baseline_answer": "No idea."}, connections=lookup(server))
    assert run.metrics == {"relevance_score": 90, "baseline_score": 10, "win_rate": 1}
    assert {request.body["model"] for request in server.requests} == {"judge-model"}


def test_every_flow_has_a_direction_and_no_default():
    flows = [load_flow(name) for name in gallery_names()]
    assert len(flows) == 12
    for flow in flows:
        assert set(flow.directions.values()) == {"higher"}
        assert all(each.default is None and each.description for each in flow.definition.inputs.values())


@pytest.mark.parametrize(
    "reply",
    [
        "Step 1: read it. Score: 4",
        "4",
        "4/5",
        "Score: 4 (out of 5)",
        "Score: **4** of 5.\r\nIt is fine.",
        "Score:\n4",
        "Score: 4\n- 2 details are missing\nResult: good",
        "**Score:** 4.",
        "Score: 2? No.\nFinal score: 4 out of 5",
        '```json\n{"score": 4}\n```',
    ],
)
def test_readable_ratings(reply):
    assert read_rating(reply)["score"] == 4


@pytest.mark.parametrize(
    "reply",
    [
        "10/10",
        "Score: 10",
        "Score: 1\n\nScore: 2\n\nScore: 3",
        "Score: 4/10",
        "Score: 5 of 10",
        "Score: 4 (out of 10)",
        "Score:\n1. The answer is supported\nOverall 5",
        "Score: 1 (worst) to 5 (best). I give 4",
        "Rating: 5\nThe answer says Score: 2.",
        "Score: 3-4",
        "Score: 3,5",
        "Score: -1",
        "Step 1: it is fine",
        "",
        "Score: 5\nScore: none",
    ],
)
def test_unreadable_ratings(reply):
    with pytest.raises(InvalidInputError, match="does not give a score from 1 to 5"):
        read_rating(reply)


def test_verdicts():
    replies = ["Yes.", "No rule is broken.\n**Verdict: YES**", '{"verdict": false, "reasoning": "r"}']
    assert [read_yes_no(reply)["score"] for reply in replies] == [1, 1, 0]
    for reply in (
        "No fault, I think",
        "Verdict: not sure",
        "Verdict: yes/no",
        "Verdict: No violations.",
        "Verdict: yes and no",
        "Verdict: pass? No.",
    ):
        with pytest.raises(InvalidInputError):
            read_yes_no(reply)


def test_in_a_batch_an_unreadable_verdict_fails_and_a_missing_expectation_skips():
    records = dataset(
        ("a", QA, {"expected_facts": ["names a planet"]}),
        ("b", QA, {"expected_response": "confusing"}),
        ("c", QA, {}),
    )
    flow = load_flow("gallery/correctness").with_connection("local")
    with ModelServer(lambda request: "Hm" if "confusing" in request.text else "Verdict: yes") as server:
        run, lines = run_flow(flow, records, connections=lookup(server))
    assert [line.status for line in lines] == ["completed", "failed", "skipped"]
    assert (run.metrics, len(server.requests)) == ({"correctness": 1}, 2)


def test_flows_as_scorers_judge_what_the_app_retrieved():
    def predict(inputs):
        found = [Document("Mars is red.", "doc-1")] if inputs["question"] == "Red?" else []
        return {"answer": "Mars"}, Trace(trace_id="ab" * 16, documents=found)

    expected = {"expected_response": "Mars", "expected_retrieved_context": [{"doc_uri": "doc-1"}]}
    rows = [Row({"question": "Red?"}, expected), Row({"question": "Blue?"})]
    scorers = [
        FlowScorer("gallery/groundedness", connection="local"),
        "gallery/f1_score",
        "gallery/document_recall",
    ]
    with ModelServer(lambda request: RATED) as server:
        scoring = ScorerRun(rows, scorers, predict, connections=lookup(server), concurrency=1)
        first, second = scoring
    assert first.scores == {"groundedness": 4, "f1_score": 1, "document_recall": 1}
    assert first.notes["groundedness"].rationale == "Mostly so."
    assert "<context>\nMars is red.\n</context>" in server.requests[0].text
    assert second.notes["groundedness"].error == "the record has no retrieved documents"
    assert scoring.counts == LineCounts(completed=1, skipped=1)


def test_question_and_answer_are_found_in_chat_shapes():
    messages = [{"role": "user", "content": "old"}, {"role": "user", "content": "new"}]
    row = Row({"messages": messages}, outputs={"choices": [{"message": {"content": "reply"}}]})
    assert (find_input("question", row), find_input("answer", row)) == ("new", "reply")


def test_default_scorers_follow_the_expectations():
    def names(*expectations, **options):
        return [each.name for each in default_scorers(expectations, **options)]

    assert names("expected_facts", "guidelines", connection="c") == ["correctness", "guidelines"]
    assert names("expected_response", "expected_retrieved_context") == ["f1_score", "document_recall"]
    assert names("other", connection="c") == ["relevance"]
    with pytest.raises(InvalidInputError, match="name a connection"):
        names("guidelines")


def test_a_retriever_that_found_nothing_gives_an_empty_context():
    search = Span(
        "ab" * 16, "cd" * 8, "", "search", 1, 2, attributes={"openinference.span.kind": "RETRIEVER"}
    )
    assert find_input("context", Row({}, trace=Trace(trace_id=search.trace_id, spans=[search]))) == ""


def test_null_is_never_graded_as_the_text_none():
    rows = [{"groundtruth": truth, "prediction": None} for truth in (None, "none")]
    run, lines = run_flow(load_flow("gallery/classification_accuracy"), FileRows(rows))
    assert [(line.status, line.scores) for line in lines] == [("skipped", {}), ("completed", {"accuracy": 0})]
    assert run.metrics == {"accuracy": 0}
