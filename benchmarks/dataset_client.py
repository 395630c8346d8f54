"""The dataset workload through a product's own Python client. Prints seconds for each step as JSON.

Usage: python -m benchmarks.dataset_client evalog|mlflow|phoenix RECORDS new|restarted
"""

import json
import random
import statistics
import sys

import pandas  # noqa: F401  Every client loads it for a full read, and none should be timed doing so.

from benchmarks.workloads import records, seconds

NAME = "side_by_side"
BATCH = 1000
SINGLE_WRITES = 50


def mlflow_style(product, is_new):
    if product == "evalog":
        from evalog import create_dataset, get_dataset
    else:
        from mlflow.genai.datasets import create_dataset, get_dataset
    dataset = (create_dataset if is_new else get_dataset)(name=NAME)
    # A new handle for each read, since MLflow's keeps the rows it has read.
    return dataset.merge_records, lambda: get_dataset(name=NAME).to_df()["tags"]


def phoenix_style():
    from phoenix.client import Client

    datasets = Client().datasets
    # Its client downloads the whole dataset after each write. Leaving that out times Phoenix at its best.
    datasets._process_dataset_upload_response = lambda response, timeout: response.raise_for_status()

    def merge(rows):
        examples = [
            {
                "id": row["inputs"]["question"].split()[0],
                "input": row["inputs"],
                "output": row["expectations"],
                "metadata": row["tags"],
            }
            for row in rows
        ]
        datasets.add_examples_to_dataset(dataset=NAME, examples=examples, timeout=600)

    return merge, lambda: datasets.get_dataset(dataset=NAME, timeout=600).to_dataframe()["metadata"]


def main(product, count, is_new):
    merge, read = phoenix_style() if product == "phoenix" else mlflow_style(product, is_new)
    rows = list(records(0, count + SINGLE_WRITES))
    # No record is changed twice, so none is answered from what an earlier change left in memory.
    chosen = random.Random(0).sample(rows[:count], 2 * SINGLE_WRITES)
    changed = [row | {"tags": {"split": "changed"}} for row in chosen]

    def one_by_one(singles):
        return statistics.median(seconds(merge, [row]) for row in singles)

    if is_new:
        return {
            "merge": sum(seconds(merge, rows[first : first + BATCH]) for first in range(0, count, BATCH)),
            "read": statistics.median(seconds(read) for _ in range(3)),
            "add": one_by_one(rows[count:]),
            "change": one_by_one(changed[:SINGLE_WRITES]),
        }
    times = {"change_cold": one_by_one(changed[SINGLE_WRITES:])}
    splits = [tags["split"] for tags in read()]
    assert (len(splits), splits.count("changed")) == (len(rows), len(changed))
    return times


if __name__ == "__main__":
    print(json.dumps(main(sys.argv[1], int(sys.argv[2]), sys.argv[3] == "new")))
