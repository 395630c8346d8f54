"""Commands that run and look after the service."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import click

from evalog.cli.locations import located, locations
from evalog.cli.options import option
from evalog.cli.output import say
from evalog.cli.status import print_set_aside

_DEFAULT_PORT = 4318
_DEFAULT_GRPC_PORT = 4317

_host = option("--host", default="127.0.0.1", help="A loopback address.")
_log_level = option(
    "--log-level",
    type=click.Choice(["error", "warning", "info", "debug"]),
    default="warning",
    help="At debug, the log may quote data.",
)


@click.command()
@_host
@option("--port", type=click.IntRange(0, 65535), default=_DEFAULT_PORT, help="For the API and OTLP/HTTP.")
@option(
    "--grpc-port",
    type=click.IntRange(0, 65535),
    help="For OTLP/gRPC; 0 for none.  [default: 4317 with the default --port]",
)
@locations
@_log_level
@option(
    "--demo",
    is_flag=True,
    help="Also run a sample app. It uses DATA_DIR/demo, and no Kafka or ClickHouse server.",
)
def serve(host: str, port: int, grpc_port: int | None, demo: bool, log_level: str, **places: Any) -> None:
    """Run the server."""
    from evalog.cli.demo import demo_tour
    from evalog.server.keys import owner_token
    from evalog.server.serve import configure_process
    from evalog.server.serve import serve as run

    configure_process(log_level)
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
@_host
@option(
    "--port",
    type=click.IntRange(0, 65535),
    help="For /healthz, /metrics and `evalog status`.  [default: none]",
)
@locations
@_log_level
def worker(host: str, port: int | None, log_level: str, **places: Any) -> None:
    """Run only the processors and reactors. Workers share the work through Kafka."""
    if not (places["kafka"] and places["clickhouse"]):
        raise click.UsageError("a worker needs both --kafka and --clickhouse")
    from evalog.server.serve import configure_process
    from evalog.server.serve import serve as run

    @contextmanager
    def while_ready(_url: str) -> Iterator[None]:
        say("The worker has started")
        yield

    configure_process(log_level)
    run(located(**places), host, port, 0, while_ready, api=False)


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
        print_set_aside(installation.store.tables.checkpoints.events_set_aside())
    say(
        "Rebuilt the tables from "
        + ", ".join(f"{count} {topic}" for topic, count in replayed.items())
        + " messages"
    )
