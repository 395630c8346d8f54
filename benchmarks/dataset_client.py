"""The dataset workload through a product's own Python client. Prints seconds for each step as JSON.

Usage: python -m benchmarks.dataset_client evalog|mlflow RECORDS
"""

import json
import statistics
import sys
import uuid

import pandas  # noqa: F401  Both clients load it for to_df, and neither should be timed doing so.

from benchmarks.workloads import records, seconds

BATCH = 1000
SINGLE_WRITES = 100


def main(product, count):
    if product == "evalog":
        from evalog import create_dataset, get_dataset
    else:
        from mlflow.genai.datasets import create_dataset, get_dataset
    dataset = create_dataset(name=(name := uuid.uuid4().hex))
    batches = [list(records(first, BATCH)) for first in range(0, count, BATCH)]
    merge = sum(seconds(dataset.merge_records, batch) for batch in batches)

    def read():
        # A new handle each time, since MLflow's keeps the rows it has read.
        assert len(get_dataset(name=name).to_df()) == count

    full_read = statistics.median(seconds(read) for _ in range(3))
    adding = [seconds(dataset.merge_records, [record]) for record in records(count, SINGLE_WRITES)]
    changed = [batch[7] | {"tags": {"round": str(round)}} for round in range(5) for batch in batches[:20]]
    changing = [seconds(dataset.merge_records, [record]) for record in changed]
    writes = {"add": statistics.median(adding), "change": statistics.median(changing)}
    print(json.dumps({"merge": merge, "read": full_read, **writes}))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
