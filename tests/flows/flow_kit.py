"""Writes small flows and runs them."""

import textwrap
from datetime import UTC, datetime

import msgspec
import yaml

from evalog.evaluation.batch.flow_run import FlowRun
from evalog.evaluation.batch.plan import RunPlan
from evalog.evaluation.batch.sources import DatasetRecords, FileRows
from evalog.flows.execution.pool import FlowPool
from evalog.flows.loading.flow import load_flow
from evalog.schemas.lines import LineResult
from evalog.schemas.records import Record

HEADER = "import asyncio, os, pathlib, re, sys, time\nfrom promptflow import log_metric, tool\n"


def node(name, inputs, kind="python", **more):
    path = f"{name}.py" if kind == "python" else f"{name}.jinja2"
    return {"name": name, "type": kind, "source": {"type": "code", "path": path}, "inputs": inputs, **more}


def write_flow(folder, inputs, outputs, nodes, files, **more):
    definition = {
        "inputs": {name: {"type": kind} if isinstance(kind, str) else kind for name, kind in inputs.items()},
        "outputs": {name: {"type": "string", "reference": value} for name, value in outputs.items()},
        "nodes": nodes,
        **more,
    }
    for name, text in {"flow.dag.yaml": yaml.safe_dump(definition, allow_unicode=True), **files}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        header = HEADER if name.endswith(".py") else ""
        (folder / name).write_text(header + textwrap.dedent(text), encoding="utf-8")
    return load_flow(folder)


def one_node_flow(folder, line, aggregate=None, kind="int", files=(), **more):
    """`line` is the body of `line(x)`, whose result is the output y; `aggregate` that of `total(xs, ys)`."""

    def define(signature, body):
        return f"@tool\ndef {signature}:\n" + textwrap.indent(textwrap.dedent(body), "    ")

    nodes = [node("line", {"x": "${inputs.x}"})]
    files = {"line.py": define("line(x)", line), **dict(files)}
    if aggregate:
        nodes.append(node("total", {"xs": "${inputs.x}", "ys": "${line.output}"}, aggregation=True))
        files["total.py"] = define("total(xs, ys)", aggregate)
    return write_flow(folder, {"x": kind}, {"y": "${line.output}"}, nodes, files, **more)


def xs(*values):
    return FileRows([{"x": value} for value in values])


def dataset(*rows):
    """Each row is (id, inputs, expectations)."""
    now = datetime.now(UTC)
    return DatasetRecords([Record(*row, None, {}, {}, now, "", now, "") for row in rows])


def run_flow(flow, data=None, *, base=None, mapping=None, finished=(), concurrency=1, **options):
    """The ended run, and its lines in order as they would come back from storage."""
    plan = RunPlan(flow, data, base=base, column_mapping=mapping)
    with FlowPool(flow, concurrency=concurrency, **options) as pool:
        run = FlowRun(pool, plan, finished)
        lines = sorted(run, key=lambda line: line.number)
    return run, msgspec.json.decode(msgspec.json.encode(lines), type=list[LineResult])


def ys(lines):
    return [line.outputs and line.outputs["y"] for line in lines]
