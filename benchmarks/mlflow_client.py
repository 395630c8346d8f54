"""The same MLflow client against evalog and against `mlflow server`: `python -m benchmarks.mlflow_client`."""

from benchmarks import peers
from benchmarks.harness import evalog_server, print_table, scratch_directory

RECORDS = 20_000


def time_calls(url, scratch):
    peers.wait_until_idle()
    # Traces are sent in the calling thread, so that the server's share of them is timed.
    settings = {"MLFLOW_TRACKING_URI": url, "MLFLOW_ENABLE_ASYNC_TRACE_LOGGING": "false"}
    return peers.run_script(peers.program("mlflow", "python"), "mlflow_calls", scratch, RECORDS, **settings)


def main():
    with scratch_directory() as scratch:
        with evalog_server() as server:
            ours = time_calls(server.url, scratch)
        with peers.mlflow_server(scratch) as url:
            theirs = time_calls(url, scratch)
    rows = [
        [call, 1000 * ours[call], 1000 * theirs[call], f"{theirs[call] / ours[call]:.1f}×"] for call in ours
    ]
    print_table(["Call", "evalog (ms)", "`mlflow server` (ms)", "Speed-up"], rows)


if __name__ == "__main__":
    main()
