"""The evaluation workloads through a product's own Python client. Prints the seconds taken as JSON.

Usage: python -m benchmarks.run_client flow|scorer evalog|promptflow|mlflow|phoenix ROWS
"""

import json
import sys
import time
from pathlib import Path

from benchmarks.workloads import records

FLOW = Path(__file__).parents[1] / "tests" / "data" / "flows" / "01_classification_accuracy" / "flow"


def flow_job(product, count):
    data = Path(f"{product}.jsonl").resolve()
    rows = ({"wanted": "billing", "got": ("billing", "other")[number % 4 == 0]} for number in range(count))
    data.write_text("".join(json.dumps(row) + "\n" for row in rows))
    mapping = {name: f"${{data.{name}}}" for name in ("wanted", "got")}
    if product == "evalog":
        from evalog import run

        return lambda: run(str(FLOW), data=str(data), column_mapping=mapping).metrics["accuracy"]
    from promptflow.client import PFClient

    client = PFClient()
    return lambda: client.get_metrics(client.run(str(FLOW), data=str(data), column_mapping=mapping))[
        "accuracy"
    ]


def phoenix_scorer_job(rows):
    """Phoenix scores only the results of a task on a dataset, so the task hands back each row's output."""
    from phoenix.client import Client

    def exact(output, expected):
        return output == expected["expected_response"]

    def job():
        examples = [
            {"input": row["inputs"], "output": row["expectations"], "metadata": {"outputs": row["outputs"]}}
            for row in rows
        ]
        dataset = client.datasets.create_dataset(name="scored", examples=examples, timeout=600)
        ran = client.experiments.run_experiment(
            dataset=dataset, task=lambda metadata: metadata["outputs"], evaluators=[exact], timeout=600
        )
        return sum(each.result["score"] for each in ran["evaluation_runs"]) / len(rows)

    client = Client()
    return job


def scorer_job(product, count):
    rows = [
        row | {"outputs": row["expectations"]["expected_response"] if number % 4 else "wrong"}
        for number, row in enumerate(records(0, count))
    ]
    if product == "phoenix":
        return phoenix_scorer_job(rows)
    if product == "evalog":
        from evalog import evaluate, scorer
    else:
        from mlflow.genai import evaluate, scorer

    @scorer
    def exact(outputs, expectations):
        return outputs == expectations["expected_response"]

    return lambda: evaluate(data=rows, scorers=[exact]).metrics["exact/mean"]


if __name__ == "__main__":
    job = {"flow": flow_job, "scorer": scorer_job}[sys.argv[1]](sys.argv[2], int(sys.argv[3]))
    started = time.perf_counter()
    assert job() == 0.75
    print(json.dumps(time.perf_counter() - started))
