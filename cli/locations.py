"""The options that say where the log and the tables are."""

from pathlib import Path
from typing import Any

import click
from platformdirs import user_data_path

from evalog.cli.options import option, together

data_dir = option(
    "--data-dir",
    type=click.Path(file_okay=False, path_type=Path),
    help=f"[default: {user_data_path('evalog')}]",
)
locations = together(
    data_dir,
    option("--kafka", metavar="HOST:PORT", help="Keep the log on Kafka rather than in the data directory."),
    option("--clickhouse", metavar="URL", help="Keep the tables on a ClickHouse server."),
    option("--topic-prefix", default="evalog", help="What Kafka topic names start with."),
)


def located(data_dir: Path | None, **servers: Any) -> Any:
    from evalog.streams.installation import Locations

    return Locations(data_dir or user_data_path("evalog"), **servers)
