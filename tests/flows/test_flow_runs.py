import os
import subprocess
import sys
import time

import psutil
import pytest

from evalog.evaluation.batch.flow_run import FlowRun
from evalog.evaluation.batch.plan import RunPlan
from evalog.evaluation.batch.sources import FileRows
from evalog.flows.execution.pool import FlowPool
from evalog.schemas.lines import LineCounts
from tests.flows.flow_kit import node, one_node_flow, run_flow, write_flow, xs, ys

PAIRED = "for place, (x, y) in enumerate(zip(xs, ys)): log_metric(f'{place}: {x}', y)"


def wait_for(condition):
    while not condition():
        time.sleep(0.01)


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_lines_stream_and_stay_paired_when_the_first_is_slow_and_numbers_are_unsorted(tmp_path):
    flow = one_node_flow(
        tmp_path, "while x == 1 and not os.path.exists('go'): time.sleep(0.01)\nreturn x * 10", PAIRED
    )
    rows = FileRows([{"line_number": 9, "x": 3}, {"line_number": 2, "x": 1}, {"line_number": 5, "x": 2}])
    order = []
    with FlowPool(flow, concurrency=2) as pool:
        run = FlowRun(pool, RunPlan(flow, rows))
        for line in run:
            order.append(line.number)
            if len(order) == 2:
                (tmp_path / "go").touch()
    assert order == [5, 9, 2]
    assert run.metrics == {"0: 1": 10, "1: 2": 20, "2: 3": 30}


@pytest.mark.parametrize("workers", [4, 1], ids=["a process each", "one shared process"])
@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("1 / 0", "node 'line': ZeroDivisionError: division by zero (line.py, line 5)"),
        ("sys.exit(2)", "node 'line': SystemExit: 2 (line.py, line 5)"),
        ("os._exit(7)", "the line ended its worker, which exited with code 7"),
        ("time.sleep(600)", "the line took more than 1 s"),
        ("re.match('(a+)+$', 'a' * 99 + 'b')", "the line took more than 1 s"),
    ],
    ids=["raises", "exits", "dies", "sleeps", "holds the interpreter"],
)
@pytest.mark.slow
def test_a_bad_line_fails_alone(tmp_path, fault, message, workers):
    flow = one_node_flow(
        tmp_path, f"if x == 2: {fault}\ntime.sleep(0.02)\nreturn x", "log_metric('sum', sum(ys))"
    )
    run, lines = run_flow(flow, xs(*range(8)), concurrency=4, workers=workers, timeout=1)
    assert ys(lines) == [0, 1, None, 3, 4, 5, 6, 7]
    assert lines[2].error == message
    assert (run.status, run.metrics, run.counts) == ("completed", {"sum": 26}, LineCounts(7, 1, 0))


def test_a_run_fails_when_no_line_completes(tmp_path):
    run, lines = run_flow(one_node_flow(tmp_path, "1 / 0", "log_metric('n', len(ys))"), xs(1, 2))
    assert (run.status, run.metrics, len(lines)) == ("failed", {"n": 0}, 2)
    assert run.error.startswith("no line completed; line 0: node 'line': ZeroDivisionError")


def test_metrics(tmp_path):
    aggregate = """
        import numpy
        log_metric("m", 1, variant_id="a")
        log_metric("m", numpy.float32(2.5), variant_id="b")
        log_metric("count", numpy.int64(3))
        log_metric("undefined", float("nan"))
        log_metric("grade", "0.5")
    """
    run, lines = run_flow(one_node_flow(tmp_path, "return x", aggregate), xs(1))
    assert repr(run.metrics) == repr({"m": 2.5, "count": 3, "undefined": None})
    assert run.variant_metrics == {"m": {"a": 1, "b": 2.5}}
    assert (run.status, ys(lines)) == ("failed", [1])
    assert "metric 'grade' must be an int or a float, not the str '0.5'" in run.error


def test_counts_say_how_many_lines_a_metric_covers(tmp_path):
    _, base = run_flow(one_node_flow(tmp_path / "base", "return 6 // x"), xs(1, 0, 2, 0, 3, 6))
    check = one_node_flow(tmp_path / "check", "return 1 / (x - 1)", "log_metric('n', len(ys))")
    run, _ = run_flow(check, base=base, mapping={"x": "${run.outputs.y}"})
    assert (run.metrics, run.counts) == ({"n": 3}, LineCounts(completed=3, failed=1, skipped=2))


def test_cancel_then_resume_repeats_no_finished_line(tmp_path):
    code = """
        while x == 2 and not os.path.exists("go"):
            time.sleep(0.01)
        print(x, file=open("ran", "a"), flush=True)
        return x * 10
    """
    flow = one_node_flow(tmp_path, code, PAIRED)
    first = []
    with FlowPool(flow, concurrency=2) as pool:
        run = FlowRun(pool, RunPlan(flow, xs(1, 2, 3)))
        for line in run:
            first.append(line)
            if len(first) == 2:
                run.cancel()
    assert (run.status, run.metrics) == ("cancelled", {})
    (tmp_path / "go").touch()
    run, lines = run_flow(flow, xs(1, 2, 3), finished=first)
    assert (tmp_path / "ran").read_text().split() == ["1", "3", "2"]
    assert (ys(lines), run.reused, run.metrics) == ([10, 20, 30], 2, {"0: 1": 10, "1: 2": 20, "2: 3": 30})


def test_values_beyond_json_reach_aggregation_and_survive_a_resume(tmp_path):
    files = {
        "make.py": """
            import numpy
            class Own:
                def __repr__(self): return "Own"
            @tool
            def make(x):
                return [{(1, 2): {3}, "$python": float("nan")}, [numpy.int8(4), numpy.ones(2)], Own()][x]
        """,
        "total.py": "@tool\ndef total(values): log_metric(repr(values), 1)",
    }
    nodes = [
        node("make", {"x": "${inputs.x}"}),
        node("total", {"values": "${make.output}"}, aggregation=True),
    ]
    flow = write_flow(tmp_path, {"x": "int"}, {}, nodes, files)
    expected = {"[{(1, 2): {3}, '$python': nan}, [np.int8(4), array([1., 1.])], Own]": 1}
    run, lines = run_flow(flow, xs(0, 1, 2))
    assert run.metrics == expected
    run, _ = run_flow(flow, xs(0, 1, 2), finished=lines)
    assert (run.metrics, run.reused) == (expected, 2)


def test_a_warm_pool_scores_batches_and_replaces_a_worker_that_died_idle(tmp_path):
    def run(*values):
        return list(FlowRun(pool, RunPlan(pool.flow, xs(*values))))

    with FlowPool(one_node_flow(tmp_path, "return os.getpid()"), concurrency=1) as pool:
        [pid] = set(ys(run(1, 2) + run(3)))
        psutil.Process(pid).kill()
        wait_for(lambda: has_ended(pid))
        assert [line.status for line in run(4, "four")] == ["completed", "failed"]


def test_runs_leave_the_caller_as_they_found_it(tmp_path, capfd):
    flow = one_node_flow(
        tmp_path,
        "print('noise'); os.write(1, b'\\x80raw'); return x",
        environment_variables={"ONLY_THERE": 1},
    )
    process = psutil.Process()

    def state():
        return os.getcwd(), dict(os.environ), list(sys.path), set(sys.modules), process.children()  # noqa: PTH109

    run_flow(flow, xs(1))
    before, descriptors = state(), process.num_fds()
    for _ in range(9):
        assert ys(run_flow(flow, xs(1, 2))[1]) == [1, 2]
    assert state() == before
    assert process.num_fds() <= descriptors
    printed = capfd.readouterr()
    assert (printed.out, printed.err.count("noise")) == ("", 19)


def write_script(tmp_path, value):
    (tmp_path / "script.py").write_text(
        "from evalog.evaluation.batch.flow_run import try_flow\n"
        "from evalog.flows.loading.flow import load_flow\nprint('top')\n"
        f"print(ascii(try_flow(load_flow({str(tmp_path / 'flow')!r}), {value})[0].outputs))"
    )
    return [sys.executable, str(tmp_path / "script.py")]


def test_a_script_with_no_main_guard_in_the_c_locale(tmp_path):
    inputs = {"x": {"type": "string", "default": "né"}}
    nodes = [node("p", {"x": "${inputs.x}"}, "prompt")]
    write_flow(tmp_path / "flow", inputs, {"y": "${p.output}"}, nodes, {"p.jinja2": "語 {{x}}"})
    environment = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    printed = subprocess.check_output(write_script(tmp_path, {}), env=environment, text=True)
    assert printed.splitlines() == ["top", ascii({"y": "語 né"})]


def test_workers_end_when_their_caller_is_killed(tmp_path):
    one_node_flow(tmp_path / "flow", "pathlib.Path(f'{os.getpid()}.pid').touch()\ntime.sleep(600)")
    with subprocess.Popen(write_script(tmp_path, {"x": 1}), stdout=subprocess.DEVNULL) as caller:
        wait_for(lambda: any(tmp_path.glob("flow/*.pid")) or caller.poll() is not None)
        caller.kill()
    [pid_file] = tmp_path.glob("flow/*.pid")
    wait_for(lambda: has_ended(int(pid_file.stem)))
