"""Flows that wait for a model, and flows of many lines, through the CLI: `python -m benchmarks.flow_scale`."""

import json
import math
import time

import evalog
from benchmarks.harness import command_cost, evalog_server, print_table, scratch_directory
from benchmarks.run_client import FLOW
from tests.flows.model_server import ModelServer

WAITING_LINES, WAIT_SECONDS, CONCURRENCY = 1000, 0.2, 64
SIZES = (1000, 10_000, 100_000)


def run_with_cli(flow, row, count, *options):
    with scratch_directory() as scratch:
        (data := scratch / "data.jsonl").write_text((json.dumps(row) + "\n") * count)
        cost = command_cost("run", "create", "--flow", flow, "--data", data, *options)
    assert evalog.search_runs()[0].counts.completed == count
    return cost


def slow_judge(request):
    time.sleep(WAIT_SECONDS)
    return "Score: 4"


def main():
    with evalog_server(), ModelServer(slow_judge) as model:
        rows = []
        for count in SIZES:
            rows.append([f"{count:,} lines", *run_with_cli(FLOW, {"wanted": "a", "got": "a"}, count)])
        evalog.create_connection("slow", api_key="none", base_url=model.url, model="stand-in")
        options = ("--connection", "slow", "--concurrency", str(CONCURRENCY))
        ideal = math.ceil(WAITING_LINES / CONCURRENCY) * WAIT_SECONDS
        label = f"{WAITING_LINES:,} lines that wait {WAIT_SECONDS} s, {CONCURRENCY} at a time (ideal: {ideal:.1f} s)"
        rows.append([label, *run_with_cli("gallery/fluency", {"answer": "Fine."}, WAITING_LINES, *options)])
    print_table(["`evalog run create`", "Seconds", "Peak memory (MB)"], rows)


if __name__ == "__main__":
    main()
