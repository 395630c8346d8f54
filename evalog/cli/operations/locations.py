"""The options that say where the log and the tables are."""

import os
from pathlib import Path
from typing import Any

import click
from platformdirs import user_data_path

from evalog.cli.common.options import option, together
from evalog.dependencies import require_server


def _requiring_server(context: click.Context, _option: click.Parameter, folder: Path | None) -> Path | None:
    """Every command that opens the log or the tables itself takes --data-dir, so the check is made here."""
    require_server(needed_by=f"`{context.command_path}`")
    return folder


data_dir = option(
    "--data-dir",
    type=click.Path(file_okay=False, path_type=Path),
    callback=_requiring_server,
    help=f"[default: {user_data_path('evalog')}]",
)
_file = click.Path(exists=True, dir_okay=False, path_type=Path)
locations = together(
    data_dir,
    option("--kafka", metavar="HOST:PORT", help="Keep the log on Kafka rather than in the data directory."),
    option("--topic-prefix", default="evalog", help="What Kafka topic names start with."),
    option(
        "--kafka-tls/--no-kafka-tls", default=None, help="[default: on with a user, a CA or a certificate]"
    ),
    option("--kafka-ca-file", type=_file, help="Trust this CA rather than the system's."),
    option("--kafka-cert-file", type=_file, help="A client certificate, as PEM."),
    option("--kafka-key-file", type=_file, help="Its key, unless the same file has it."),
    option("--kafka-username", help="Log in with SASL."),
    option("--kafka-password", help="Better given as EVALOG_KAFKA_PASSWORD, which `ps` does not show."),
    option(
        "--kafka-sasl-mechanism",
        type=click.Choice(["SCRAM-SHA-512", "SCRAM-SHA-256", "PLAIN"]),
        default="SCRAM-SHA-512",
    ),
    option("--clickhouse", metavar="URL", help="Keep the tables on a ClickHouse server."),
    option("--clickhouse-ca-file", type=_file, help="Trust this CA rather than the system's."),
)


def located(data_dir: Path | None, **servers: Any) -> Any:
    """Turns the values of the options into Locations."""
    from evalog.streams.installation import Locations
    from evalog.streams.logs.kafka.security import KafkaSecurity

    # These may hold passwords, and the flows that this process starts would inherit them.
    for secret in ("EVALOG_KAFKA_PASSWORD", "EVALOG_CLICKHOUSE"):
        os.environ.pop(secret, None)
    given = {
        name.removeprefix("kafka_"): servers.pop(name) for name in list(servers) if name.startswith("kafka_")
    }
    security = KafkaSecurity(mechanism=given.pop("sasl_mechanism"), **given) if given else None
    return Locations(data_dir or user_data_path("evalog"), kafka_security=security, **servers)
