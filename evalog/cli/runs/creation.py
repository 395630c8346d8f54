"""`evalog run create` and `evalog run resume`."""

import sys
from pathlib import Path
from typing import Any

import click
import msgspec

import evalog
from evalog.cli.common.options import as_json, given, option, together
from evalog.cli.common.output import print_json
from evalog.cli.common.promptflow_syntax import PairsCommand, pairs
from evalog.cli.runs.output import print_run
from evalog.cli.runs.run_files import merged, read_run_file, read_settings

execution_options = together(
    option("--connection", help="For every LLM and embedding node."),
    option("--model", help="For every LLM and embedding node."),
    pairs("--environment-variables", help="Set in the flow's workers."),
    option("--timeout", type=float, help="Seconds for one line.  [default: 600]"),
)
_run_options = together(
    option("--data", help="A file, a folder of files, or a dataset as NAME or NAME@VERSION."),
    option("--name", "-n"),
    pairs("--tag", "tags", help="Such as commit=abc123."),
    execution_options,
    option("--concurrency", type=int, help="Lines at once."),
    option("--workers", type=int, help="Processes that share the lines."),
    as_json,
)


def _by_node(settings: dict[str, str]) -> dict[str, dict[str, str]]:
    nodes: dict[str, dict[str, str]] = {}
    for name, value in settings.items():
        node, dot, key = name.partition(".")
        if not dot:
            raise click.BadParameter(f"expected NODE.KEY=VALUE, got {name!r}", param_hint="--connections")
        nodes.setdefault(node, {})[key] = value
    return nodes


def _finish(run: "evalog.Run", as_json: bool, evaluated: bool) -> None:
    runs = [run, *(reversed(run.evaluations()) if evaluated else ())]
    if as_json:
        print_json(msgspec.structs.asdict(run.info) | {"evaluations": [each.info for each in runs[1:]]})
    else:
        for each in runs:
            click.echo("", nl=each is not run)
            print_run(each)
    sys.exit(any(each.status != "completed" for each in runs))


@click.command(cls=PairsCommand)
@option("--file", "-f", type=click.Path(dir_okay=False, path_type=Path), help="A run.yml. Flags win over it.")
@option("--flow", help="A folder, or gallery/NAME.")
@pairs("--column-mapping", help="Such as answer='${run.outputs.answer}'.")
@option("--run", help="The run to evaluate.")
@option("--variant", metavar="${NODE.ID}")
@option("--filter", help="Which records of the dataset.")
@option("--split", help="Only the records of this split, such as test.")
@option("--join-on", multiple=True, metavar="COLUMN", help="Pairs the data with the lines of --run.")
@option(
    "--evaluation",
    "evaluations",
    multiple=True,
    metavar="FLOW|FILE",
    help="Then evaluate with a flow or a run.yml.",
)
@option("--resume-from", metavar="RUN", help="Keep this run's completed lines.")
@option("--experiment")
@pairs("--connections", help="A node's inputs, such as judge.connection=azure.")
@pairs("--set", "settings", help="Keys of a run.yml, such as column_mapping.answer=…")
@option("--stream", "-s", is_flag=True, expose_value=False, help="Accepted for pf; a run always streams.")
@_run_options
def create(
    file: Path | None, evaluations: tuple[str, ...], settings: dict[str, str], as_json: bool, **flags: Any
) -> None:
    """Run a flow on data, on another run, or on both. Exits with 1 unless every run completes."""
    options = merged(read_run_file(file) if file else {}, read_settings(settings))
    flags["connections"] = _by_node(flags["connections"])
    options = merged(options, given(**flags))
    for each in evaluations:
        is_run_file = Path(each).suffix in (".yml", ".yaml") and not Path(each).name.startswith("flow.")
        options.setdefault("evaluations", []).append(read_run_file(Path(each)) if is_run_file else each)
    if resumed := options.pop("resume_from", None):
        run = evalog.resume_run(resumed, **{key: value for key, value in options.items() if value != {}})
    elif "flow" in options:
        run = evalog.run(**options)
    else:
        raise click.UsageError("give --flow, --file or --resume-from")
    _finish(run, as_json, "evaluations" in options)


@click.command(cls=PairsCommand)
@click.argument("run")
@_run_options
def resume(run: str, as_json: bool, **flags: Any) -> None:
    """Make a new run that keeps the completed lines of RUN and runs the others."""
    _finish(evalog.resume_run(run, **given(**flags)), as_json, evaluated=False)
