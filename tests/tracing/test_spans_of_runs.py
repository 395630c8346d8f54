"""Whatever a run does belongs to the run, also in a process that sends production traces."""

import pytest

import evalog
from tests.flows.flow_kit import one_node_flow
from tests.flows.model_server import ModelServer
from tests.support.processes import eventually
from tests.support.spans import chat_trace, send
from tests.tracing.apps import run_app

pytestmark = pytest.mark.slow


def production_count(experiment):
    return sum(point.value for point in evalog.query_metrics("traces", experiment=experiment))


def test_a_scorers_model_calls_belong_to_the_run_in_any_thread_or_task(server, tmp_path, name):
    code = """
        import asyncio, threading
        from concurrent.futures import ThreadPoolExecutor
        import openai
        from openinference.instrumentation.openai import OpenAIInstrumentor

        evalog.start_tracing(experiment)
        OpenAIInstrumentor().instrument()
        client, async_client = openai.OpenAI(), openai.AsyncOpenAI()
        pool, judging, served = ThreadPoolExecutor(1), threading.Event(), threading.Event()

        def ask(text, client=client):
            return client.chat.completions.create(model="gpt-4o", messages=[{"role": "user", "content": text}])

        def judge(outputs):
            ask("held out")
            pool.submit(ask, "held out").result()
            (thread := threading.Thread(target=ask, args=["held out"])).start()
            thread.join()
            judging.set()
            return served.wait()

        async def async_judge(outputs):
            await asyncio.gather(ask("held out", async_client), asyncio.to_thread(ask, "held out"))
            return True

        def serve():
            judging.wait()
            pool.submit(ask, "production").result()
            served.set()

        @evalog.trace
        def request(app):
            rows = [{"inputs": {"question": "held out"}, "outputs": "a"}]
            return evalog.evaluate(rows, [judge, async_judge], app, experiment=experiment + "_runs").id

        threading.Thread(target=serve).start()
        print(request(None), request(lambda question: ask(question).model))
        pool.submit(ask, "production").result()
    """
    with ModelServer() as model:
        printed, _ = run_app(tmp_path, name, code, OPENAI_BASE_URL=model.url, OPENAI_API_KEY="key")
    server.wait_for_processors()
    production = evalog.search_traces(None, name)
    assert sorted((trace.name, len(trace.spans), trace.run_id) for trace in production) == [
        *[("ChatCompletion", 1, None)] * 2,
        *[("request", 1, None)] * 2,
    ]
    assert "held out" not in repr(production) and production_count(name) == 4
    assert [evalog.count_traces(f"run_id = '{run}'", f"{name}_runs") for run in printed.split()] == [5, 6]
    assert production_count(f"{name}_runs") == 0


def test_the_spans_of_a_flow_are_never_production_traffic(server, tmp_path, name):
    line = f"""
        import evalog
        os.environ["EVALOG_URL"] = {server.url!r}
        provider = evalog.start_tracing({name!r})
        provider.get_tracer("judge").start_span("judging").end()
        return provider.force_flush()
    """
    flow = one_node_flow(tmp_path, line, kind="string").folder
    rows = [{"inputs": {"x": "a"}}]
    runs = [evalog.run(flow, [{"x": "a"}], concurrency=1), evalog.evaluate(rows, [str(flow)], concurrency=1)]
    settings = {"experiment": name, "sample_rate": 1, "concurrency": 1}
    rule = evalog.create_scoring_rule(name, flow, column_mapping={"x": "${trace.answer}"}, **settings)
    send(server, name, chat_trace("production"))
    eventually(lambda: rule.counts().scored)
    rule.delete()
    server.wait_for_processors()
    judged = evalog.list_traces("name = 'judging' AND run_id != ''", name)
    assert {trace.run_id for trace in judged} == {runs[0].id, runs[1].id, f"flow:{tmp_path.name}"}
    assert production_count(name) == 1


def test_a_run_is_followed_into_pools_processes_and_programs(server, tmp_path, name):
    code = """
        import multiprocessing.pool, subprocess, threading
        from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

        evalog.start_tracing(experiment)
        PROGRAM = f"import evalog; evalog.start_tracing({experiment!r}); evalog.trace(len)('held out')"

        def judge(outputs):
            threads.map(answer, ["held out"])
            processes.submit(answer, "held out").result()
            pools.append(ProcessPoolExecutor(1, fork))
            pools[-1].submit(answer, "held out").result()
            (process := multiprocessing.get_context("spawn").Process(target=answer, args=["held out"])).start()
            process.join()
            return subprocess.run([sys.executable, "-c", PROGRAM]).returncode

        def timed_out(outputs):
            ended.wait()
            late.submit(answer, "held out").result()
            judged.set()

        if __name__ == "__main__":
            fork, ended, judged = multiprocessing.get_context("fork"), threading.Event(), threading.Event()
            threads, late = multiprocessing.pool.ThreadPool(1), ThreadPoolExecutor(1)
            pools = [processes := ProcessPoolExecutor(1, fork)]
            for pool in (processes, late):
                pool.submit(int).result()
            rows = [{"inputs": {"question": "q"}, "outputs": "a"}]
            evalog.evaluate(rows, [judge], experiment=experiment)
            evalog.evaluate(rows, [timed_out], experiment=experiment, timeout=0.1)
            ended.set()
            judged.wait()
            threads.apply(answer, ["production"])
            for pool in pools:
                pool.submit(answer, "production").result()
    """
    run_app(tmp_path, name, code)
    server.wait_for_processors()
    assert [trace.question for trace in evalog.list_traces(None, name)] == ["production"] * 3
    assert evalog.count_traces("run_id != ''", name) == 6
