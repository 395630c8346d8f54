"""The sweep's sections on datasets."""

import itertools
import json
import random
from concurrent.futures import ThreadPoolExecutor

import pandas  # noqa: F401  `to_df` loads it, and should not be timed doing so.

import evalog
from benchmarks.harness import export
from benchmarks.span_bodies import request_body
from benchmarks.workloads import records
from tests.web.pages import button, field

WRITES = 30
FIRST_ROW = ".grid-body [role=row]"


def many_records(bench, count):
    one_dataset(bench, count, max(3, count // 100), 600)


def large_records(bench, size):
    one_dataset(bench, 1000, 10, size)


def one_dataset(bench, count, versions, size):
    chance, edits, new = random.Random(0), itertools.count(), records(count, 1000, size)
    experiment = evalog.create_experiment("bench")
    ds = evalog.create_dataset("large", experiment="bench")
    with (path := bench.scratch / "data.jsonl").open("w") as file:
        for number, record in enumerate(records(0, count, size)):
            file.write(json.dumps(record | {"dataset_record_id": f"record-{number}"}) + "\n")

    def any_record():
        return f"record-{chance.randrange(count)}"

    def any_version():
        return chance.randrange(2, versions)

    def change():
        ds.update_record(any_record(), tags={"edit": next(edits)})

    def read_all():
        assert len(ds.to_df()) == count

    last, api = f"{count - 1:08d} ", f"datasets/{ds.dataset_id}"
    bench.once(
        {
            "CLI: `dataset import`": lambda: bench.cli("dataset", "import", "large", path),
            "SDK: make the versions, by changing a record": lambda: [change() for _ in range(versions - 1)],
            "SDK: `to_df`": read_all,
            "CLI: `dataset export`": lambda: bench.cli("dataset", "export", "large"),
            "HTTP: export as Parquet": lambda: bench.http(f"{api}/export", format="parquet"),
        }
    )
    bench.often(
        {
            "SDK: first 100 records of any version": lambda: ds.at(any_version()).records(limit=100),
            "SDK: diff of neighbouring versions": lambda: ds.diff((at := any_version()) - 1, at),
            "SDK: a record's history": lambda: ds.record_history(any_record()),
            "SDK: filter that reads every record": lambda: ds.count("inputs.question CONTAINS 'zzz'"),
            "SDK: list every version": ds.versions,
            "HTTP: last 10 records": lambda: bench.http(f"{api}/records", offset=count - 10),
            "CLI: `dataset show`": lambda: bench.cli("dataset", "show", "large"),
            "CLI: `dataset log`": lambda: bench.cli("dataset", "log", "large"),
            "Web: open the history": lambda: bench.web(
                experiment, f"{api}/history", f"v{versions}", ".version"
            ),
            "Web: open the records": lambda: bench.web(experiment, api, "00000000 "),
        }
    )

    def sort_descending():
        for _ in range(2):
            button(bench.page, "Inputs").click()
        bench.shows(last, FIRST_ROW)

    def search():
        field(bench.page, "Search records").fill(middle := f"{count // 2:08d} ")
        bench.shows(middle, FIRST_ROW)

    bench.once({"Web: sort": sort_descending, "Web: search": search})
    bench.close_page()
    bench.mlflow("import uuid; ds = datasets.get_dataset(name='large')")
    bench.often(
        {
            "SDK: change a record": change,
            "SDK: add a record": lambda: ds.merge_records([next(new)]),
            "MLflow: add a record": lambda: bench.mlflow(
                "ds.merge_records([{'inputs': {'id': uuid.uuid4().hex}}])"
            ),
        }
    )
    bench.once({"SDK: restore version 1": lambda: ds.restore(1), "SDK: `verify`": ds.verify})
    bench.rebuild()
    assert len(ds) == count


def many_datasets(bench, count):
    experiment, names = evalog.create_experiment("bench"), [f"set_{number:05d}" for number in range(count)]

    def create_all():
        for name in names:
            evalog.create_dataset(name, experiment="bench").merge_records(records(0, 10))

    def list_all():
        assert len(evalog.search_datasets()) == count

    bench.once({"SDK: create them, with 10 records each": create_all})
    bench.often(
        {
            "SDK: list them": list_all,
            "SDK: read one": lambda: evalog.get_dataset(random.choice(names)).records(),
            "CLI: `dataset list`": lambda: bench.cli("dataset", "list"),
            "MLflow: list them": lambda: bench.mlflow(f"assert len(datasets.search_datasets()) == {count}"),
            "Web: open the list": lambda: bench.web(experiment, "datasets", names[-1], "main"),
        }
    )
    bench.close_page()
    bench.rebuild()


def many_writers(bench, count):
    shared, own = evalog.create_dataset("shared"), [evalog.create_dataset(f"own_{n}") for n in range(count)]
    rows = list(records(0, count * WRITES))
    bodies, trace_ids = zip(*(request_body(number, traces=8) for number in range(len(rows))), strict=True)

    def together(write):
        def writer(first):
            for number in range(first, len(rows), count):
                write(number)

        with ThreadPoolExecutor(count) as pool:
            list(pool.map(writer, range(count)))
        bench.server.wait_for_processors()

    writes = {
        "SDK: add a record, to one dataset": lambda n: shared.merge_records([rows[n]]),
        "SDK: add a record, to a dataset each": lambda n: own[n % count].merge_records([rows[n]]),
        "HTTP: send 32 spans": lambda n: export(bench.server.url, bodies[n]),
        "SDK: log feedback": lambda n: evalog.log_feedback(trace_ids[n], "good", True),
    }
    bench.once({label: lambda write=write: together(write) for label, write in writes.items()})
    assert len(shared) == sum(map(len, own)) == evalog.count_traces("feedback.good = true") == len(rows)
