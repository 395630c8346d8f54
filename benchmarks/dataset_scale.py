"""Datasets at 10,000 and at 1,000,000 records: `python -m benchmarks.dataset_scale`."""

import json
import random

import evalog
from benchmarks.harness import (
    command_cost,
    evalog_server,
    median_ms,
    memory_mb,
    print_table,
    scratch_directory,
)
from benchmarks.workloads import records, seconds

# Records, and versions made by editing one record at random.
SIZES = ((10_000, 100), (1_000_000, 10_000))
SAMPLES = 60


def record_id(number):
    return f"record-{number}"


def import_with_cli(name, count):
    """Returns the seconds taken and the command's peak memory in MB."""
    with scratch_directory() as scratch:
        with (path := scratch / "data.jsonl").open("w") as file:
            for number, record in enumerate(records(0, count)):
                file.write(json.dumps(record | {"dataset_record_id": record_id(number)}) + "\n")
        return command_cost("dataset", "import", name, path)


def measure(count, versions):
    chance = random.Random(0)
    with evalog_server() as server:
        import_seconds, client_mb = import_with_cli("scale", count)
        ds = evalog.get_dataset("scale")
        assert (ds.version, len(ds)) == (1, count)

        def edit(number):
            ds.update_record(record_id(chance.randrange(count)), tags={"edit": number})

        for number in range(versions - 1):
            edit(number)
        some_versions = [chance.randrange(2, versions) for _ in range(SAMPLES)]
        some_records = [record_id(chance.randrange(count)) for _ in range(SAMPLES)]
        return {
            "Import with the CLI (records/s)": count / import_seconds,
            "Peak memory of the import command (MB)": client_mb,
            "Add one record (ms)": median_ms(
                lambda record: ds.merge_records([record]), records(count, SAMPLES)
            ),
            "Change one record (ms)": median_ms(edit, range(versions, versions + SAMPLES)),
            "First 100 records of any version (ms)": median_ms(
                lambda each: each.records(limit=100), list(map(ds.at, some_versions))
            ),
            "Diff of neighbouring versions (ms)": median_ms(
                lambda number: ds.diff(number - 1, number), some_versions
            ),
            "One record's history (ms)": median_ms(ds.record_history, some_records),
            "Filter that reads every record (ms)": median_ms(
                ds.count, ["inputs.question CONTAINS 'zzz'"] * 3
            ),
            "`verify` (s)": seconds(ds.verify),
            "Peak memory of the server (MB)": memory_mb(server.process.pid),
        }


if __name__ == "__main__":
    small, large = (measure(*size) for size in SIZES)
    header = ["", *(f"{count:,} records, {versions:,} versions" for count, versions in SIZES)]
    print_table(header, [[label, small[label], large[label]] for label in small])
