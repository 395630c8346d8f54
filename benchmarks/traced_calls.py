"""The CPU time that tracing a call costs an app, beside the MLflow and Langfuse SDKs."""

import sys

import evalog
from benchmarks.harness import evalog_server, print_table, scratch_directory
from benchmarks.peers import program, run_script
from benchmarks.traced_app import WARM_UP_CALLS

CALLS = 1000
GOAL = 0.5
TITLES = {
    "call": "A question and an answer",
    "history": "The same with a history of 20 messages",
    "nested": "A call with three calls inside",
    "stream": "A generator of 100 pieces",
}


def main():
    pythons = {"evalog": sys.executable} | {sdk: program(sdk, "python") for sdk in ("mlflow", "langfuse")}
    costs = {}
    with evalog_server() as server, scratch_directory() as scratch:
        for sdk, python in pythons.items():
            costs[sdk] = run_script(python, "traced_app", scratch, sdk, server.url, sdk, CALLS)
            server.wait_for_processors(300)
            # An SDK that lost traces would look cheaper than it is.
            assert evalog.count_traces(None, sdk) == len(TITLES) * (CALLS + WARM_UP_CALLS), sdk
    rows = []
    for name, title in TITLES.items():
        own, *others = (costs[sdk][name][1] for sdk in pythons)
        share = own / min(others)
        cells = [f"{total:,.0f} ({caller:,.0f})" for caller, total in (costs[sdk][name] for sdk in pythons)]
        rows.append([title, *cells, f"{share:.2f}", "met" if share <= GOAL else "**missed**"])
    print_table(
        ["µs of CPU (in the caller)", "evalog", "MLflow", "Langfuse", "To the cheaper", "Goal of 0.5"], rows
    )


if __name__ == "__main__":
    main()
