"""The `evalog` command. Each subcommand's module loads only when it is run."""

import os
import sys
from importlib import import_module

import click

from evalog import __version__
from evalog.schemas.errors import EvalogError

# Each command's module under evalog.cli, and its line in the help. In that module, the command is the function of the
# same name, with an underscore for each hyphen.
_COMMANDS = {
    "serve": ("operations.serving", "Run the server."),
    "worker": ("operations.serving", "Run only the processors, on Kafka and ClickHouse."),
    "rebuild": ("operations.serving", "Rebuild the tables from the log."),
    "status": ("operations.status", "Show whether a server or worker is well."),
    "log": ("operations.log", "Read the log's events, and move it to Kafka."),
    "backup": ("operations.log", "Back up an embedded installation, also while it runs."),
    "restore": ("operations.log", "Fill an empty data directory from a backup."),
    "erase": ("administration.erasure", "Remove a record, dataset, trace or user's text for good."),
    "dataset": ("datasets.commands", "Create, import, export and audit datasets."),
    "record": ("datasets.records", "Add, edit and delete a dataset's records."),
    "trace": ("traces.commands", "Search, read, judge and delete traces."),
    "rule": ("traces.capture_rules", "Capture traces into datasets."),
    "flow": ("flows.commands", "Create, check and try flows."),
    "run": ("runs.commands", "Run flows, and read, compare and gate the results."),
    "evidence": ("runs.evidence", "Export a run for an auditor, and verify such a file."),
    "scoring": ("traces.scoring_rules", "Score a sample of live traces with a flow."),
    "connection": ("administration.connections", "Store the addresses and keys that flows use."),
    "token": ("administration.access", "Create, list and revoke tokens."),
    "grant": ("administration.access", "Give and take rights, and list every change to them."),
    "whoami": ("administration.access", "Show who the server takes you for."),
    "metric": ("monitoring.metrics", "Show a metric over time, or list the metrics."),
    "dashboard": ("monitoring.dashboards", "Show an experiment's dashboard, and save panels on it."),
    "alert": ("monitoring.alerts", "Watch a metric, and call a webhook when it crosses a threshold."),
    "import-mlflow": ("mlflow.importing", "Copy experiments and datasets from an MLflow server."),
    "price": ("traces.prices", "Show and edit what models cost."),
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module, _ = _COMMANDS[cmd_name]
        command: click.Command = getattr(import_module(f"evalog.cli.{module}"), cmd_name.replace("-", "_"))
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
