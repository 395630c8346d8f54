"""evalog in a real Jupyter kernel."""

import sys
from html import escape

import pytest
from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import KernelManager

import evalog

pytestmark = pytest.mark.slow

# The app shares one connection, which belongs to the loop that opened it.
APP = """
import asyncio, evalog

async def echo(reader, writer):
    while line := await reader.readline():
        writer.write(line)

listener = await asyncio.start_server(echo, "127.0.0.1", 0)
reader, writer = await asyncio.open_connection(*listener.sockets[0].getsockname())
turn = asyncio.Lock()

async def app(word):
    async with turn:
        writer.write(word.encode() + b"\\n")
        return (await reader.readline()).decode().strip()

async def echoed(inputs, outputs):
    return await app(outputs) == inputs["word"]

rows = [{"inputs": {"word": f"w{n}"}} for n in range(30)]
await app("first")
"""


class Notebook:
    def __init__(self, manager, client):
        self.manager, self.client = manager, client

    def run(self, *cells):
        """Sends all the cells at once, as Run All does, and returns what each showed."""
        return [self.shown(each) for each in [self.client.execute(cell) for cell in cells]]

    def shown(self, cell_id, until=None):
        shown = {}
        while not (until and until in shown):
            message = self.client.get_iopub_msg(timeout=90)
            content = message["content"]
            if message["parent_header"].get("msg_id") != cell_id:
                continue
            if content.get("execution_state") == "idle":
                break
            shown |= content.get("data", {})
            if message["msg_type"] == "error":
                shown["error"] = "\n".join([content["ename"], *content["traceback"]])
        return shown


@pytest.fixture
def notebook(server, tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    manager = KernelManager(connection_file=str(tmp_path / "kernel.json"))
    command = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    manager._kernel_spec = KernelSpec(argv=command)
    manager.start_kernel()
    client = manager.client()
    client.start_channels()
    try:
        client.wait_for_ready(timeout=120)
        yield Notebook(manager, client)
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def test_a_client_of_the_notebooks_loop_survives_evaluating_and_interrupting(notebook, name):
    shown = notebook.run(
        APP,
        "run = evalog.evaluate(rows, [echoed], app)",
        "run.metrics, run.counts.completed",
        "(await evalog.evaluate_async(rows, [echoed], app)).metrics",
        "await app('last')",
    )
    assert [each.get("text/plain", each) for each in shown] == [
        "'first'",
        {},
        "({'echoed/mean': 1.0}, 30)",
        "{'echoed/mean': 1.0}",
        "'last'",
    ]

    notebook.run("async def hang(word):\n    display('called')\n    await asyncio.Event().wait()")
    for number, call in enumerate(("evalog.evaluate", "await evalog.evaluate_async")):
        cell = notebook.client.execute(f"{call}(rows[:1], [echoed], hang, name='{name}-{number}')")
        notebook.shown(cell, until="text/plain")
        notebook.manager.interrupt_kernel()
        assert "The lines that had finished are kept" in notebook.shown(cell)["error"]
        [after] = notebook.run(f"await app(evalog.get_run('{name}-{number}').status)")
        assert after == {"text/plain": "'cancelled'"}


def test_runs_datasets_and_comparisons_print_as_tables_with_a_link(notebook, server, ds, name):
    markup = "<script>alert(1)</script>"
    ds.merge_records({"inputs": {"q": f"{markup} {n}"}, "outputs": "a"} for n in range(12))
    scorers = [evalog.scorer(name=markup)(lambda: 0.25), evalog.scorer(name="tone")(lambda: markup)]
    run = evalog.evaluate(ds, scorers, name=markup, experiment=name)
    cells = [f"evalog.get_run('{run.id}')", f"evalog.get_dataset('{ds.name}').at(1)"]
    other = evalog.evaluate(ds, scorers, experiment=name)
    cells += [
        f"evalog.compare('{run.id}', '{other.id}')",
        f"evalog.compare('{run.id}', '{other.id}', '{run.id}')",
    ]
    urls = [run.url, ds.at(1).url, evalog.compare(run, other).url, evalog.compare(run, other, run)[0].url]
    pages = [each["text/html"] for each in notebook.run("import evalog", *cells)[1:]]
    for page, url in zip(pages, urls, strict=True):
        assert "<table>" in page and "&lt;script&gt;" in page and "<script" not in page
        assert f'href="{escape(url)}"' in page
    assert run.url == f"{server.url}/experiments/{evalog.create_experiment(name).experiment_id}/runs/{run.id}"
    assert ">0.25<" in pages[0] and "12 of 12 scored" in pages[0] and run.seal in pages[0]
    assert "Showing 10 of 12 records" in pages[1]
    assert "no clear change" in pages[2] and "12 pairs" in pages[2]
