"""evalog beside MLflow, Phoenix and prompt flow, on the same inputs in one run: `python -m benchmarks.side_by_side`."""

import argparse
import statistics
import subprocess
import sys
import time
from contextlib import contextmanager, nullcontext
from functools import partial

from benchmarks import peers
from benchmarks.harness import (
    clickhouse_listener,
    export,
    kafka_broker,
    print_table,
    running,
    scratch_directory,
    wait_until,
)
from benchmarks.span_bodies import SPANS_PER_REQUEST, TRACES_PER_REQUEST, request_body
from benchmarks.workloads import seconds
from tests.support.processes import EVALOG, Server, http

RECORDS = 20_000
# Requests of 512 spans. Phoenix would take four minutes over as many as the others get.
REQUESTS = {"evalog": 100, "mlflow": 100, "phoenix": 20}
LINES = 1000

# Each result: its label, how many items it covers (none for one operation), and the goal against the faster peer.
RESULTS = {
    "merge": ("Merge, batches of 1,000 (records/s)", RECORDS, 20),
    "add": ("Add one record (ms)", None, 2),
    "change": ("Change one record (ms)", None, 2),
    "change_cold": ("Change one record after a restart (ms)", None, 2),
    "read": ("Read all into a DataFrame (records/s)", RECORDS, 15),
    "spans": ("Spans until readable (spans/s)", SPANS_PER_REQUEST, 20),
    "flow": ("Flow lines (lines/s)", LINES, 20),
    "scorer": ("Rows scored by code (rows/s)", LINES, 100),
    "start": ("Start to ready (ms)", None, 3),
    "import": ("`import evalog`, beside `import mlflow` (ms)", None, 5),
    "help": ("`evalog --help`, beside `import mlflow` (ms)", None, 5),
}
HALF_ON_KAFKA = {"merge": "Merge", "spans": "Spans"}


def evalog_has_all(url, trace_ids):
    return (
        http.request("GET", f"{url}/api/v1/traces/count").json()["count"]
        == len(trace_ids) * TRACES_PER_REQUEST
    )


def mlflow_has_all(url, trace_ids):
    """MLflow stores each request before it answers, so if it has the last trace it has them all."""
    return http.request("GET", f"{url}/api/3.0/mlflow/traces/tr-{trace_ids[-1]}").status == 200


def phoenix_has_all(url, trace_ids):
    query = {"query": '{ getProjectByName(name: "default") { recordCount } }'}
    project = http.request("POST", f"{url}/graphql", json=query).json()["data"]["getProjectByName"]
    return project["recordCount"] == len(trace_ids) * SPANS_PER_REQUEST


def seconds_per_request(url, requests, has_all):
    """`has_all` is given the last trace id of each request."""
    bodies, trace_ids = zip(*map(request_body, range(requests)), strict=True)
    started = time.perf_counter()
    for body in bodies:
        export(url, body, **{"x-mlflow-experiment-id": "0"})
    wait_until(lambda: has_all(url, trace_ids), started)
    return (time.perf_counter() - started) / requests


def time_product(product, python, url_variable, serve, has_all, jobs):
    """`serve` starts the product on a directory's data and gives its URL."""

    def run(module, *arguments):
        peers.wait_until_idle()
        return peers.run_script(python, module, scratch, *arguments, **{url_variable: url})

    with scratch_directory() as scratch:
        with serve(scratch) as url:
            times = run("dataset_client", product, RECORDS, "new")
        with serve(scratch) as url:
            times |= run("dataset_client", product, RECORDS, "restarted")
            times["spans"] = seconds_per_request(url, REQUESTS[product], has_all)
            times |= {job: run("run_client", job, product, LINES) for job in jobs}
    # The start is timed last, when Python has compiled the product's modules. It uses an empty directory.
    with scratch_directory() as scratch:
        started = time.perf_counter()
        with serve(scratch):
            return times | {"start": time.perf_counter() - started}


def time_evalog(kafka, clickhouse=None):
    @contextmanager
    def serve(scratch):
        with running(Server(scratch, kafka, clickhouse, name=scratch.name.replace("-", "_"))) as server:
            yield server.url

    return time_product("evalog", sys.executable, "EVALOG_URL", serve, evalog_has_all, ["flow", "scorer"])


def time_peer(name, url_variable, serve, has_all):
    return time_product(name, peers.program(name, "python"), url_variable, serve, has_all, ["scorer"])


def time_promptflow():
    with scratch_directory() as scratch:
        peers.quieten_promptflow(scratch)
        python = peers.program("promptflow", "python")
        return {"flow": peers.run_script(python, "run_client", scratch, "flow", "promptflow", LINES)}


def command_seconds(*command):
    with scratch_directory() as scratch:
        run = partial(subprocess.check_output, command, env=peers.environment(scratch), cwd=scratch)
        return statistics.median(seconds(run) for _ in range(5))


def verdict(is_met):
    return "met" if is_met else "**missed**"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--clickhouse",
        action="store_true",
        help="on Kafka, use ClickHouse's HTTP listener",
    )
    tables = clickhouse_listener() if parser.parse_args().clickhouse else nullcontext()
    embedded = time_evalog(None)
    with kafka_broker() as address, tables as url:
        kafka = time_evalog(address, url)
    others = {
        "MLflow": time_peer("mlflow", "MLFLOW_TRACKING_URI", peers.mlflow_server, mlflow_has_all),
        "Phoenix": time_peer("phoenix", "PHOENIX_COLLECTOR_ENDPOINT", peers.phoenix_server, phoenix_has_all),
        "prompt flow": time_promptflow(),
    }
    embedded["import"] = command_seconds(sys.executable, "-c", "import evalog")
    embedded["help"] = command_seconds(EVALOG, "--help")
    import_mlflow = command_seconds(peers.program("mlflow", "python"), "-c", "import mlflow")
    others["MLflow"] |= {"import": import_mlflow, "help": import_mlflow}

    rows = []
    for key, (label, items, goal) in RESULTS.items():
        taken = [times.get(key) for times in (embedded, kafka, *others.values())]
        figures = [(items / each if items else 1000 * each) if each else "" for each in taken]
        fastest = min(filter(None, taken[2:]))
        ratios = [f"{fastest / each:.1f}×" if each else "" for each in taken[:2]]
        rows.append([label, *figures, *ratios, f"{goal}×", verdict(fastest / embedded[key] >= goal)])
    for key, label in HALF_ON_KAFKA.items():
        share, blanks = embedded[key] / kafka[key], [""] * (len(others) + 3)
        rows.append(
            [f"{label} on Kafka, to embedded", *blanks, f"{share:.2f}×", "0.5×", verdict(share >= 0.5)]
        )
    print_table(
        ["", "Embedded", "On Kafka", *others, "Embedded to faster peer", "Kafka to faster peer", "Goal", ""],
        rows,
    )


if __name__ == "__main__":
    main()
