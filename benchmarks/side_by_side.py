"""evalog beside MLflow and prompt flow, on the same inputs in one run: `python -m benchmarks.side_by_side`."""

import json
import sys
import time

import evalog
from benchmarks import peers
from benchmarks.harness import evalog_server, print_table, scratch_directory
from benchmarks.span_bodies import SPANS_PER_REQUEST, TRACES_PER_REQUEST, request_body
from benchmarks.workloads import seconds
from tests.support.processes import eventually, http
from tests.support.spans import PROTOBUF

RECORDS = 20_000
REQUESTS = 100
LINES = 1000

# Each result: its label, how many items it covers (none for a single operation), the peer, and the goal.
RESULTS = {
    "merge": ("Merge, batches of 1,000 (records/s)", RECORDS, "MLflow", "20×"),
    "add": ("Add one record (ms)", None, "MLflow", "2×"),
    "change": ("Change one record (ms)", None, "MLflow", "2×"),
    "read": ("`to_df()` (records/s)", RECORDS, "MLflow", "40×"),
    "spans": ("Spans until searchable (spans/s)", REQUESTS * SPANS_PER_REQUEST, "MLflow", "20×"),
    "flow": ("Flow lines (lines/s)", LINES, "prompt flow", "20×"),
    "scorer": ("`evaluate`, code scorer (rows/s)", LINES, "MLflow", "100×"),
}


def ingest_seconds(url, count_traces):
    bodies = [request_body(number)[0] for number in range(REQUESTS)]
    headers = PROTOBUF | {"x-mlflow-experiment-id": "0"}

    def send():
        for body in bodies:
            assert http.request("POST", f"{url}/v1/traces", body=body, headers=headers).status == 200
        eventually(lambda: count_traces() == REQUESTS * TRACES_PER_REQUEST, 600)

    return seconds(send)


def time_evalog(on_kafka):
    with evalog_server(on_kafka) as server, scratch_directory() as scratch:
        times = peers.run_script(sys.executable, "dataset_client", scratch, "evalog", RECORDS)
        times["spans"] = ingest_seconds(server.url, evalog.count_traces)
        for job in ("flow", "scorer"):
            times[job] = peers.run_script(sys.executable, "run_client", scratch, job, "evalog", LINES)
        return times


def time_promptflow(scratch):
    # Written by hand, since `pf config set` would itself report its use.
    (scratch / ".promptflow").mkdir()
    (scratch / ".promptflow" / "pf.yaml").write_text(
        "telemetry: {enabled: false}\ntrace: {destination: none}\n"
    )
    # It would also look for a newer release, unless it has just done so.
    checked = {"last_check_time": time.strftime("%Y-%m-%d %H:%M:%S.0")}
    (scratch / ".promptflow" / "pf_version_check.json").write_text(json.dumps(checked))
    # Its exporter asks Azure for settings even with telemetry off.
    quiet = {
        f"APPLICATIONINSIGHTS_{switch}": "true"
        for switch in ("CONTROLPLANE_DISABLED", "STATSBEAT_DISABLED_ALL")
    }
    return peers.run_script(
        peers.program("promptflow", "python"), "run_client", scratch, "flow", "promptflow", LINES, **quiet
    )


def time_peers():
    with scratch_directory() as scratch:
        with peers.mlflow_server(scratch) as url:
            python, tracking = peers.program("mlflow", "python"), {"MLFLOW_TRACKING_URI": url}
            times = peers.run_script(python, "dataset_client", scratch, "mlflow", RECORDS, **tracking)
            # MLflow answers a request only once its spans are stored.
            times["spans"] = ingest_seconds(url, lambda: REQUESTS * TRACES_PER_REQUEST)
            times["scorer"] = peers.run_script(
                python, "run_client", scratch, "scorer", "mlflow", LINES, **tracking
            )
        times["flow"] = time_promptflow(scratch)
        return times


def main():
    embedded, kafka, peer = time_evalog(False), time_evalog(True), time_peers()
    rows = []
    for key, (label, items, name, goal) in RESULTS.items():
        figures = [items / times[key] if items else 1000 * times[key] for times in (embedded, kafka, peer)]
        rows.append([label, *figures, name, f"{peer[key] / embedded[key]:.1f}×", goal])
    print_table(["", "Embedded", "On Kafka", "Peer", "", "Embedded to peer", "Goal"], rows)


if __name__ == "__main__":
    main()
