"""Commands that run and look after the service."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import click

from evalog.cli.common.options import option
from evalog.cli.common.output import say
from evalog.cli.operations.locations import located, locations
from evalog.cli.operations.status import print_set_aside

_DEFAULT_PORT = 4318
_DEFAULT_GRPC_PORT = 4317
_PEM = click.Path(exists=True, dir_okay=False, path_type=Path)

_host = option("--host", default="127.0.0.1", help="Beyond loopback, every request needs a token.")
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
@option("--require-login", is_flag=True, help="Need a token on loopback too, as behind a reverse proxy.")
@option("--tls-certificate", type=_PEM, help="Speak TLS on both ports, with this certificate and its chain.")
@option("--tls-key", type=_PEM, help="The certificate's key.")
@locations
@_log_level
@option(
    "--demo",
    is_flag=True,
    help="Also run a sample app. It uses DATA_DIR/demo, and no Kafka or ClickHouse server.",
)
def serve(
    host: str,
    port: int,
    grpc_port: int | None,
    require_login: bool,
    tls_certificate: Path | None,
    tls_key: Path | None,
    demo: bool,
    log_level: str,
    **places: Any,
) -> None:
    """Run the server."""
    from evalog.cli.demo import demo_tour
    from evalog.schemas.api.owner import TOKEN_FILE
    from evalog.server.access.secret_files import OWNER_TOKEN_VARIABLE, owner_token
    from evalog.server.http.listening import Listening, Tls
    from evalog.server.serve import configure_process
    from evalog.server.serve import serve as run

    configure_process(log_level)
    where = located(**places)
    if grpc_port is None:
        grpc_port = _DEFAULT_GRPC_PORT if port == _DEFAULT_PORT else 0
    if bool(tls_certificate) != bool(tls_key):
        raise click.UsageError("give both --tls-certificate and --tls-key")
    tls = Tls(tls_certificate, tls_key) if tls_certificate and tls_key else None
    listening = Listening(host=host, port=port, grpc_port=grpc_port, require_login=require_login, tls=tls)
    if demo:
        if listening.needs_login or tls or os.environ.get(OWNER_TOKEN_VARIABLE):
            raise click.UsageError(f"the demo runs on loopback, with no login, TLS or {OWNER_TOKEN_VARIABLE}")
        where = located(where.data_dir / "demo")
        say(f"The demo keeps all its data in {where.data_dir}")

    @contextmanager
    def while_ready(url: str) -> Iterator[None]:
        link = f"{url}/#token={owner_token(where.data_dir)}"
        # A shared server's output usually goes to a log that others read.
        if os.environ.get(OWNER_TOKEN_VARIABLE):
            say(f"evalog is ready at {url} (the owner's token is {OWNER_TOKEN_VARIABLE})")
        elif listening.needs_login:
            say(f"evalog is ready at {url} (the owner's token is in {where.data_dir / TOKEN_FILE})")
        else:
            say(f"evalog is ready at {link}")
        with demo_tour(link) if demo else nullcontext():
            yield

    run(where, listening, while_ready)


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
    from evalog.server.http.listening import Listening
    from evalog.server.serve import configure_process
    from evalog.server.serve import serve as run

    @contextmanager
    def while_ready(_url: str) -> Iterator[None]:
        say("The worker has started")
        yield

    configure_process(log_level)
    run(located(**places), Listening(host, port), while_ready, is_worker=True)


@click.command()
@locations
def rebuild(**places: Any) -> None:
    """Replay the log into new tables, then switch to them.

    Stop the server first, unless both the log and the tables are on servers.
    """
    from evalog.server.serve import configure_process
    from evalog.streams.installation import Installation
    from evalog.streams.upkeep import rebuilding
    from evalog.streams.upkeep.backups import require_log

    where = located(**places)
    if not where.kafka:
        require_log(where.data_dir)
    configure_process()
    with Installation(where) as installation:
        replayed = rebuilding.rebuild(installation.log, installation.table_sets)
        print_set_aside(installation.table_sets.current.checkpoints.events_set_aside())
    say(
        "Rebuilt the tables from "
        + ", ".join(f"{count} {topic}" for topic, count in replayed.items())
        + " messages"
    )
