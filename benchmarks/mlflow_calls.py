"""Each kind of call through the MLflow client, against MLFLOW_TRACKING_URI. Prints seconds for each as JSON.

Usage: python -m benchmarks.mlflow_calls RECORDS
"""

import json
import statistics
import sys

import mlflow
import pandas  # noqa: F401  The client loads it for to_df, and should not be timed doing so.
from mlflow.genai import datasets
from mlflow.genai.scorers import scorer

from benchmarks.workloads import records, seconds

BATCH = 1000
REPEATS = 30
EVALUATED = 100


def median(step, arguments=range(REPEATS)):
    return statistics.median(seconds(step, each) for each in arguments)


def dataset_calls(count):
    ds = datasets.create_dataset("large")
    batches = [list(records(first, BATCH)) for first in range(0, count, BATCH)]
    yield (
        f"`merge_records`, {count:,} in batches of {BATCH:,}",
        sum(seconds(ds.merge_records, each) for each in batches),
    )
    # A new handle each time, since a handle keeps the rows it has read.
    yield f"`to_df`, {count:,}", median(lambda _: datasets.get_dataset(name="large").to_df(), range(3))
    yield "`merge_records`, one", median(lambda record: ds.merge_records([record]), records(count, REPEATS))
    ids = ds.to_df()["dataset_record_id"][:REPEATS]
    yield "`delete_records`, one", median(lambda record_id: ds.delete_records([record_id]), ids)
    made = []
    yield "`create_dataset`", median(lambda n: made.append(datasets.create_dataset(f"small-{n}").dataset_id))
    yield "`get_dataset` by id", median(lambda _: datasets.get_dataset(dataset_id=ds.dataset_id))
    yield "`get_dataset` by name", median(lambda _: datasets.get_dataset(name="large"))
    yield "`search_datasets`", median(lambda _: datasets.search_datasets(filter_string="name LIKE 'small%'"))
    yield "`set_dataset_tags`", median(lambda each: datasets.set_dataset_tags(each, {"team": "cx"}), made)
    yield "`delete_dataset_tag`", median(lambda each: datasets.delete_dataset_tag(each, "team"), made)
    yield (
        "`add_dataset_to_experiments`",
        median(lambda each: datasets.add_dataset_to_experiments(each, ["0"]), made),
    )
    yield "`delete_dataset`", median(lambda each: datasets.delete_dataset(dataset_id=each), made)


@mlflow.trace
def answer(question, context=""):
    return question.upper()


@scorer
def exact(outputs, expectations):
    return outputs == expectations["expected_response"]


def trace_calls():
    ids = []

    def trace(number):
        answer(f"question {number}")
        ids.append(mlflow.get_last_active_trace_id())

    yield "`mlflow.trace`, until sent", median(trace)
    yield (
        "`log_feedback`",
        median(lambda each: mlflow.log_feedback(trace_id=each, name="good", value=True), ids),
    )
    yield (
        "`log_expectation`",
        median(lambda each: mlflow.log_expectation(trace_id=each, name="a", value=1), ids),
    )
    yield "`set_trace_tag`", median(lambda each: mlflow.set_trace_tag(each, "team", "cx"), ids)
    yield "`get_trace`", median(mlflow.get_trace, ids)
    yield f"`search_traces`, {REPEATS}", median(lambda _: mlflow.search_traces(return_type="list"), range(5))
    ds = datasets.create_dataset("evaluated").merge_records(list(records(0, EVALUATED)))
    yield f"`evaluate`, {EVALUATED} rows", seconds(mlflow.genai.evaluate, ds, [exact], answer)


def main(count):
    times = {"`set_experiment`": median(lambda _: mlflow.set_experiment("benchmark"))}
    times.update([*dataset_calls(count), *trace_calls()])
    print(json.dumps(times))


if __name__ == "__main__":
    main(int(sys.argv[1]))
