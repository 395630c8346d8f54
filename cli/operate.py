"""Commands that run and look after the service."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import click

from evalog.cli.locations import located, locations
from evalog.cli.options import as_json, option
from evalog.cli.output import print_json, print_table, say
from evalog.schemas.api.traces import SetAsideEvent, Status

_DEFAULT_PORT = 4318
_DEFAULT_GRPC_PORT = 4317


@click.command()
@option("--host", default="127.0.0.1", help="A loopback address.")
@option("--port", type=click.IntRange(0, 65535), default=_DEFAULT_PORT, help="For the API and OTLP/HTTP.")
@option(
    "--grpc-port",
    type=click.IntRange(0, 65535),
    help="For OTLP/gRPC; 0 for none.  [default: 4317 with the default --port]",
)
@locations
@option(
    "--demo",
    is_flag=True,
    help="Also run a sample app. It uses DATA_DIR/demo, and no Kafka or ClickHouse server.",
)
def serve(host: str, port: int, grpc_port: int | None, demo: bool, **places: Any) -> None:
    """Run the server."""
    from evalog.cli.demo import demo_tour
    from evalog.server.keys import owner_token
    from evalog.server.serve import serve as run

    where = located(**places)
    if demo:
        where = located(where.data_dir / "demo")
        say(f"The demo keeps all its data in {where.data_dir}")
    if grpc_port is None:
        grpc_port = _DEFAULT_GRPC_PORT if port == _DEFAULT_PORT else 0

    @contextmanager
    def while_ready(url: str) -> Iterator[None]:
        link = f"{url}/#token={owner_token(where.data_dir)}"
        say(f"evalog is ready at {link}")
        with demo_tour(link) if demo else nullcontext():
            yield

    run(where, host, port, grpc_port, while_ready)


@click.command()
@locations
def worker(**places: Any) -> None:
    """Run only the processors and reactors. Workers share the work through Kafka."""
    if not (places["kafka"] and places["clickhouse"]):
        raise click.UsageError("a worker needs both --kafka and --clickhouse")
    from evalog.server.serve import work

    work(located(**places), lambda: say("The worker has started"))


@click.command()
@locations
def rebuild(**places: Any) -> None:
    """Replay the log into new tables, then switch to them.

    Stop the server first, unless both the log and the tables are on servers.
    """
    from evalog.server.serve import configure_process
    from evalog.streams.backups import require_log
    from evalog.streams.installation import Installation

    where = located(**places)
    if not where.kafka:
        require_log(where.data_dir)
    configure_process()
    with Installation(where) as installation:
        replayed = installation.rebuild()
        _print_set_aside(installation.store.tables.checkpoints.events_set_aside())
    say(
        "Rebuilt the tables from "
        + ", ".join(f"{count} {topic}" for topic, count in replayed.items())
        + " messages"
    )


@click.command()
@as_json
def status(as_json: bool) -> None:
    """Show each topic's lag, and events that were set aside."""
    from evalog.client import current_client

    found = current_client().get("/status", Status)
    if as_json:
        return print_json(found)
    print_table(("topic", "lag", "problem"), ((each.topic, each.lag, each.problem) for each in found.topics))
    for name, problem in found.problems.items():
        say(f"{name} is retrying: {problem}")
    return _print_set_aside(found.set_aside)


def _print_set_aside(events: list[SetAsideEvent]) -> None:
    for event in events:
        say(f"Set aside: {event.topic}[{event.log_partition}] offset {event.log_offset}: {event.reason}")
