"""Commands for the log itself: reading it, moving it and backing it up."""

import json
import time
from pathlib import Path
from typing import Any

import click
import msgspec

from evalog.cli.common.options import option
from evalog.cli.common.output import say
from evalog.cli.operations.locations import data_dir, located, locations
from evalog.schemas.limits import MAX_PAGE_SIZE

_FOLLOW_SECONDS = 0.3
_folder = click.argument("folder", type=click.Path(file_okay=False, path_type=Path))


@click.group()
def log() -> None:
    """Read the log's events, and move it to Kafka."""


@log.command()
@click.argument("topic", required=False)
@option(
    "--last", "-n", type=click.IntRange(0, MAX_PAGE_SIZE), default=10, help="How many events to start with."
)
@option("--from-start", is_flag=True, help="Print every event.")
@option("--follow", "-f", is_flag=True, help="Go on printing events as they come.")
def tail(topic: str | None, last: int, from_start: bool, follow: bool) -> None:
    """Print the newest events of one topic or of all, decoded, as JSON Lines."""
    from evalog.schemas.api.log import EventPage
    from evalog.sdk.owner import owner_client

    for page in owner_client().pages("/log", EventPage, topic=topic, last=None if from_start else last):
        for event in page.events:
            # The standard library's encoder escapes every character that a terminal could act on.
            click.echo(json.dumps(msgspec.to_builtins(event), separators=(",", ":")))
        if page.at_end:
            if not follow:
                return
            time.sleep(_FOLLOW_SECONDS)


@log.command()
@locations
def copy(**where: Any) -> None:
    """Copy the data directory's log to Kafka, and build its tables. Stop the server first."""
    from evalog.server.operations.moving import move_to_kafka
    from evalog.server.serve import configure_process

    if not where["kafka"]:
        raise click.UsageError("name the brokers to copy to with --kafka")
    configure_process()
    target = located(**where)
    datasets = move_to_kafka(target)
    say(f"Copied the log to Kafka. Datasets whose digest and chain are unchanged: {datasets} of {datasets}.")
    say(f"Start `evalog serve` with the same options. Once it runs, delete {target.data_dir / 'log.sqlite'}.")


@click.command()
@_folder
@data_dir
def backup(folder: Path, data_dir: Path | None) -> None:
    """Copy the embedded log and the key to its secrets into a new FOLDER. The server may be running."""
    from evalog.server.connections.vault import KEY_FILE
    from evalog.streams.upkeep.backups import copy_data

    copy_data(located(data_dir).data_dir, folder, [KEY_FILE])
    say(f"Backed up to {folder}")


@click.command()
@_folder
@data_dir
def restore(folder: Path, data_dir: Path | None) -> None:
    """Fill an empty data directory from the backup in FOLDER, and build its tables."""
    from evalog.server.connections.vault import KEY_FILE
    from evalog.server.serve import configure_process
    from evalog.streams.installation import Installation
    from evalog.streams.upkeep.backups import copy_data
    from evalog.streams.upkeep.rebuilding import rebuild

    where = located(data_dir)
    copy_data(folder, where.data_dir, [KEY_FILE])
    configure_process()
    with Installation(where) as installation:
        rebuild(installation.log, installation.table_sets)
    say(f"Restored to {where.data_dir}")
