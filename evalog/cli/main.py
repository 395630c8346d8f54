"""The `evalog` command. Each subcommand's module loads only when it is run."""

import os
import sys
from importlib import import_module

import click

from evalog import __version__
from evalog.schemas.errors import EvalogError

# Each command: its module and object, and its line in the help.
_COMMANDS = {
    "serve": ("operations.serving:serve", "Run the server."),
    "worker": ("operations.serving:worker", "Run only the processors, on Kafka and ClickHouse."),
    "rebuild": ("operations.serving:rebuild", "Rebuild the tables from the log."),
    "status": ("operations.status:status", "Show whether a server or worker is well."),
    "log": ("operations.log:log", "Read the log's events, and move it to Kafka."),
    "backup": ("operations.log:backup", "Back up an embedded installation, also while it runs."),
    "restore": ("operations.log:restore", "Fill an empty data directory from a backup."),
    "erase": ("administration.erasure:erase", "Remove a record, dataset, trace or user's text for good."),
    "dataset": ("datasets.datasets:dataset", "Create, import, export and audit datasets."),
    "record": ("datasets.records:record", "Add, edit and delete a dataset's records."),
    "trace": ("traces.traces:trace", "Search, read, judge and delete traces."),
    "rule": ("traces.capture_rules:rule", "Capture traces into datasets."),
    "flow": ("flows.folders:flow", "Create, check and try flows."),
    "run": ("runs.runs:run", "Run flows, and read, compare and gate the results."),
    "scoring": ("traces.scoring_rules:scoring", "Score a sample of live traces with a flow."),
    "connection": ("administration.connections:connection", "Store the addresses and keys that flows use."),
    "token": ("administration.access:token", "Create, list and revoke tokens."),
    "grant": ("administration.access:grant", "Give and take rights, and list every change to them."),
    "whoami": ("administration.access:whoami", "Show who the server takes you for."),
    "metric": ("monitoring.metrics:metric", "Show a metric over time, or list the metrics."),
    "dashboard": (
        "monitoring.dashboards:dashboard",
        "Show an experiment's dashboard, and save panels on it.",
    ),
    "alert": ("monitoring.alerts:alert", "Watch a metric, and call a webhook when it crosses a threshold."),
    "import-mlflow": (
        "mlflow.importing:import_mlflow",
        "Copy experiments and datasets from an MLflow server.",
    ),
    "price": ("traces.prices:price", "Show and edit what models cost."),
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module, name = _COMMANDS[cmd_name][0].split(":")
        command: click.Command = getattr(import_module(f"evalog.cli.{module}"), name)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in _COMMANDS.items()])


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(__version__)
@click.option("--url", help="The server.  [default: http://127.0.0.1:4318]")
def evalog(url: str | None) -> None:
    """Versioned datasets, trace capture and evaluation for LLM applications.

    Every option can also be set as EVALOG_OPTION, such as EVALOG_URL or EVALOG_DATA_DIR.
    """
    os.environ["EVALOG_ORIGIN"] = "cli"
    if url:
        os.environ["EVALOG_URL"] = url


def main() -> None:
    try:
        evalog()
    except EvalogError as error:
        from evalog.cli.common.output import printable

        sys.exit(f"Error: {printable(str(error), multiline=True)}")
