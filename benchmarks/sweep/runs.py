"""The sweep's section on flows, scorers and their runs."""

import json
import time

import evalog
from benchmarks.run_client import FLOW, scorer_job
from tests.flows.model_server import ModelServer


def slow_judge(request):
    time.sleep(0.2)
    return "Score: 4"


def large_runs(bench, count):
    experiment = evalog.create_experiment("bench")

    def run_with_cli(flow, row, lines, *options):
        (data := bench.scratch / "data.jsonl").write_text((json.dumps(row) + "\n") * lines)
        bench.cli("run", "create", "--flow", flow, "--data", data, "--experiment", "bench", *options)
        assert evalog.search_runs()[0].counts.completed == lines

    with ModelServer(slow_judge) as model:
        evalog.create_connection("slow", api_key="none", base_url=model.url, model="stand-in")
        waiting = (
            "gallery/fluency",
            {"answer": "Fine."},
            count // 100,
            "--connection",
            "slow",
            "--concurrency",
            64,
        )
        bench.once(
            {
                "CLI: a hundredth as many that wait 0.2 s for a model, 64 at a time": lambda: run_with_cli(
                    *waiting
                ),
                "SDK: `evaluate` with a code scorer": scorer_job("evalog", count),
                "CLI: `run create`": lambda: run_with_cli(FLOW, {"wanted": "a", "got": "a"}, count),
            }
        )
    run, scored, _ = evalog.search_runs()
    scorer_job("evalog", count)()
    [again] = evalog.search_runs(limit=1)
    bench.once(
        {
            "SDK: read every line": run.to_df,
            "SDK: `compare`": lambda: evalog.compare(scored, again),
            "CLI: `run gate` against a baseline": lambda: bench.cli(
                "run", "gate", again.id, "--baseline", scored.id
            ),
        }
    )
    bench.often(
        {
            "SDK: first 100 lines, sorted": lambda: scored.lines(sort="-inputs.question", limit=100),
            "SDK: `statistics`": scored.statistics,
            "MLflow: `get_run`": lambda: bench.mlflow(f"mlflow.get_run({scored.id!r})"),
            "Web: open the run": lambda: bench.web(experiment, f"runs/{run.id}", "a"),
        }
    )
    bench.close_page()
    bench.rebuild()
