import asyncio
import inspect
import threading

import pytest
import uvloop

import evalog

ROWS = [{"inputs": {"n": n}} for n in range(20)]


def given(outputs):
    return outputs


@pytest.mark.parametrize("awaited", [True, False])
def test_async_apps_and_scorers_run_on_the_callers_loop(server, awaited):
    async def main():
        loop = asyncio.get_running_loop()

        async def app(n):
            await asyncio.sleep(0)
            yield asyncio.get_running_loop() is loop

        async def here(outputs):
            return outputs == [True] and asyncio.get_running_loop() is loop

        waiting = [asyncio.create_task(asyncio.sleep(0, n)) for n in range(3)]
        run = (
            await evalog.evaluate_async(ROWS, [here], app) if awaited else evalog.evaluate(ROWS, [here], app)
        )
        assert await asyncio.gather(*waiting) == [0, 1, 2]
        return run

    run = asyncio.run(main())
    assert (run.metrics, run.counts.completed) == ({"here/mean": 1}, 20)
    assert evalog.get_trace(run.lines()[0].trace_id).run_id == run.id


def test_evaluate_async_leaves_the_loop_free_while_a_plain_app_blocks(server):
    called, answered = threading.Event(), threading.Event()

    def app(n):
        called.set()
        return answered.wait(60)

    async def main():
        task = asyncio.create_task(evalog.evaluate_async(ROWS, [given], app))
        await asyncio.to_thread(called.wait, 60)
        answered.set()
        return await task

    assert asyncio.run(main()).metrics == {"given/mean": 1}
    assert inspect.signature(evalog.evaluate_async) == inspect.signature(evalog.evaluate)


@pytest.mark.parametrize("awaited", [True, False])
def test_cancelling_the_task_cancels_the_run_and_its_calls(server, name, awaited):
    async def main():
        stopped = asyncio.Event()

        async def app(n):
            if n == 2:
                task.cancel()
                try:
                    await asyncio.Event().wait()
                finally:
                    stopped.set()
            return n

        async def evaluation():
            options = {"data": ROWS, "scorers": [given], "predict_fn": app, "name": name, "concurrency": 1}
            return await evalog.evaluate_async(**options) if awaited else evalog.evaluate(**options)

        task = asyncio.create_task(evaluation())
        with pytest.raises(asyncio.CancelledError) as raised:
            await task
        await stopped.wait()
        return raised.value

    error = asyncio.run(main())
    run = evalog.get_run(name)
    assert (run.status, run.counts.total) == ("cancelled", 2)
    assert run.id in error.__notes__[0]


def test_a_loop_that_cannot_be_run_from_inside_is_left_alone(server):
    async def app(n):
        return 1

    async def main():
        plain = evalog.evaluate(ROWS, [given], lambda n: 1)
        return plain, evalog.evaluate(ROWS, [given], app), await evalog.evaluate_async(ROWS, [given], app)

    plain, blocked, awaited = uvloop.run(main())
    assert plain.metrics == awaited.metrics == {"given/mean": 1}
    assert blocked.status == "failed" and "await evalog.evaluate_async" in blocked.error
