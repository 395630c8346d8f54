"""An Apache Kafka broker on loopback, in KRaft mode. `make kafka` runs one; tests also run three together."""

import argparse
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

from deploy.programs import Program, ProgramError, run_until_interrupted

HERE = Path(__file__).parent
_CLUSTER_ID = "ZXZhbG9nLWxvY2FsLS0tLQ"

_SETTINGS = {
    "process.roles": "broker,controller",
    "controller.listener.names": "CONTROLLER",
    "auto.create.topics.enable": "false",
    "offsets.topic.num.partitions": "1",
    "transaction.state.log.replication.factor": "1",
    "transaction.state.log.min.isr": "1",
    "group.initial.rebalance.delay.ms": "0",
    "log.cleaner.dedupe.buffer.size": "8388608",
}
# The optimising compiler costs more than it saves in a JVM that lives for seconds.
QUICK_START = ("-Xmx384m", "-XX:TieredStopAtLevel=1")


class Broker(Program):
    """For a cluster, `voters` lists the controller port of every node, including this one.

    A node of a cluster listens only once most of the others run, so `launch` them all before waiting for any.
    """

    title = "Kafka"

    def __init__(
        self,
        directory: Path,
        port: int,
        controller_port: int,
        *,
        voters: Sequence[int] = (),
        settings: Mapping[str, str] = {},
        java_options: Sequence[str] = ("-Xmx768m",),
    ) -> None:
        self.address = f"127.0.0.1:{port}"
        self.ports = [port, controller_port]
        self._java_options = java_options
        self._directory = directory.resolve()
        self._directory.mkdir(parents=True, exist_ok=True)
        self._properties = self._directory / "server.properties"
        self.output = self._directory / "broker.log"
        nodes = {each: node for node, each in enumerate(voters or [controller_port], 1)}
        self.node = nodes[controller_port]
        properties = _SETTINGS | {
            "node.id": self.node,
            "controller.quorum.voters": ",".join(f"{node}@127.0.0.1:{each}" for each, node in nodes.items()),
            "listeners": f"PLAINTEXT://{self.address},CONTROLLER://127.0.0.1:{controller_port}",
            "log.dirs": self._directory / "logs",
            "offsets.topic.replication.factor": len(nodes),
            **settings,
        }
        self._properties.write_text("".join(f"{key}={value}\n" for key, value in properties.items()))

    def _java(self, *arguments: str | Path) -> list[str | Path]:
        if not any(HERE.glob("libs/kafka_*.jar")):
            raise ProgramError("Kafka's jars are missing; `make test` or `make kafka` fetches them")
        options = [*self._java_options, "-XX:+UseSerialGC", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"]
        return ["java", *options, "-cp", HERE / "libs" / "*", *arguments]

    def launch(self) -> Self:
        if not (self._directory / "logs" / "meta.properties").exists():
            command = self._java(
                "kafka.tools.StorageTool", "format", f"--cluster-id={_CLUSTER_ID}", "-c", self._properties
            )
            with self.output.open("ab") as output:
                if subprocess.run(command, stdout=output, stderr=output).returncode:
                    raise ProgramError(f"Kafka could not format its data directory. See {self.output}")
        return self.run(self._java("kafka.Kafka", self._properties))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=9092, help="the controller takes the next one")
    parser.add_argument("--data-dir", type=Path, default=HERE / "data")
    options = parser.parse_args()
    broker = Broker(options.data_dir, options.port, options.port + 1)
    run_until_interrupted(
        [broker], lambda: f"Kafka is ready. Use it with: evalog serve --kafka {broker.address}"
    )


if __name__ == "__main__":
    main()
