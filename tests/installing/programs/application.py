"""What an application does with evalog-client: it traces, logs feedback, keeps a dataset and evaluates."""

from pathlib import Path

import evalog

provider = evalog.start_tracing("shop")
seen = []


@evalog.trace
def answer(question):
    seen.append(evalog.current_trace_id())
    return "Yes." if "ship" in question else "No idea."


@evalog.scorer
def exact(outputs, expectations):
    return outputs == expectations["expected_response"]


answer("Can you write to buyer@example.com?")
provider.force_flush()
evalog.log_feedback(seen[0], "thumbs_up", False)
evalog.log_expectation(seen[0], "expected_response", "We can.")
[trace] = evalog.search_traces("feedback.thumbs_up = false", "shop")

dataset = evalog.create_dataset("main.shop.golden", "shop")
dataset.add_traces([trace])
dataset.merge_records(
    [{"inputs": {"question": "Do you ship?"}, "expectations": {"expected_response": "Yes."}}]
)
print([record.inputs["question"] for record in dataset])

run = evalog.evaluate(data=dataset, predict_fn=answer, scorers=[exact, "gallery/f1_score"], name="first")
print(run.status, run.metrics["exact/mean"], run.metrics["f1_score/mean"], run.dataset_version)

for name in ("golden.jsonl", "golden.json", "golden.csv", "golden.tsv"):
    dataset.export(name)
    assert dataset.import_file(name).number == 2

# A flow runs in worker processes, and gets its connection's secret encrypted.
evalog.create_connection("shop", "custom", secrets={"key": "four"})
(flow := Path("key_length")).mkdir()
(flow / "measure.py").write_text(
    "import evalog\n"
    "@evalog.tool\n"
    "def measure(connection: evalog.CustomConnection):\n"
    "    return len(connection.secrets['key'])\n"
)
(flow / "flow.dag.yaml").write_text(
    "inputs: {question: {type: string}}\n"
    "outputs: {length: {type: int, reference: '${measure.output}'}}\n"
    "nodes: [{name: measure, type: python, source: {type: code, path: measure.py}, inputs: {connection: shop}}]\n"
)
print([line.outputs for line in evalog.run(flow, dataset).lines()])
