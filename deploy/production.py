"""The whole production shape on this machine: Kafka, ClickHouse, a server and a worker. `make production` runs it."""

import argparse
import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

from deploy.clickhouse.listener import Listener
from deploy.kafka.broker import Broker
from deploy.programs import Program, run_until_interrupted

_READY_LINES = {"serve": "evalog is ready at", "worker": "The worker has started"}


class Evalog(Program):
    """`evalog serve` or `evalog worker`. `settings` are its EVALOG_ variables, since `ps` would show arguments."""

    def __init__(
        self, command: str, settings: Mapping[str, str], output: Path, ports: Sequence[int] = ()
    ) -> None:
        self.title = f"evalog {command}"
        self.output = output
        self.ports = ports
        self._command = command
        self._settings = settings

    def launch(self) -> Self:
        return self.run([Path(sys.executable).with_name("evalog"), self._command], env=self._settings)

    def ready_line(self) -> str | None:
        lines = self.printed().splitlines()
        return next((line for line in lines if line.startswith(_READY_LINES[self._command])), None)

    def is_ready(self) -> bool:
        return self.ready_line() is not None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-dir", type=Path, default=Path(".production"), help="kept from run to run")
    parser.add_argument("--port", type=int, default=4318, help="for the web app, the API and OTLP/HTTP")
    parser.add_argument("--grpc-port", type=int, default=4317, help="for OTLP/gRPC")
    parser.add_argument("--kafka-port", type=int, default=9092)
    parser.add_argument("--controller-port", type=int, default=9093, help="for Kafka's controller")
    parser.add_argument("--clickhouse-port", type=int, default=8123)
    options = parser.parse_args()
    directory = options.data_dir.resolve()
    # The server's log holds the link with the owner's token.
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    broker = Broker(directory / "kafka", options.kafka_port, options.controller_port)
    clickhouse = Listener(directory / "clickhouse", options.clickhouse_port)
    # The user's own EVALOG_ variables may be meant for another installation.
    shared = {name: value for name, value in os.environ.items() if not name.startswith("EVALOG_")} | {
        "EVALOG_DATA_DIR": str(directory / "evalog"),
        "EVALOG_KAFKA": broker.address,
        "EVALOG_CLICKHOUSE": f"{clickhouse.url}/evalog",
    }
    ports = {"EVALOG_PORT": str(options.port), "EVALOG_GRPC_PORT": str(options.grpc_port)}
    server = Evalog("serve", shared | ports, directory / "server.log", [options.port, options.grpc_port])
    worker = Evalog("worker", shared, directory / "worker.log")
    run_until_interrupted(
        [broker, clickhouse, server, worker],
        lambda: f"{server.ready_line()}\nThe data and the logs are in {directory}. Ctrl-C stops everything.",
    )


if __name__ == "__main__":
    main()
