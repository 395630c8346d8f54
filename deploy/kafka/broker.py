"""An Apache Kafka broker on loopback, in KRaft mode. `make kafka` runs one; tests also run three together."""

import argparse
import socket
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

HERE = Path(__file__).parent
START_SECONDS = 90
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


class Broker:
    """`voters` has the controller port of each node of a cluster, this one's among them."""

    def __init__(
        self,
        directory: Path,
        port: int,
        controller_port: int,
        voters: Sequence[int] = (),
        settings: Mapping[str, str] = {},
        java_options: Sequence[str] = ("-Xmx768m",),
    ) -> None:
        self.address = f"127.0.0.1:{port}"
        self._port = port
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
            raise RuntimeError("Kafka's jars are missing; `make test` or `make kafka` fetches them")
        options = [*self._java_options, "-XX:+UseSerialGC", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"]
        return ["java", *options, "-cp", HERE / "libs" / "*", *arguments]

    def is_listening(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self._port)) == 0

    def launch(self) -> None:
        """Does not wait: a node of a cluster listens only once most of the others run."""
        if self.is_listening():
            raise RuntimeError(f"{self.address} is in use")
        with self.output.open("ab") as output:
            if not (self._directory / "logs" / "meta.properties").exists():
                command = self._java(
                    "kafka.tools.StorageTool", "format", f"--cluster-id={_CLUSTER_ID}", "-c", self._properties
                )
                subprocess.run(command, check=True, stdout=output, stderr=output)
            self.process = subprocess.Popen(
                self._java("kafka.Kafka", self._properties), stdout=output, stderr=output
            )

    def start(self) -> None:
        self.launch()
        deadline = time.monotonic() + START_SECONDS
        while not self.is_listening():
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise RuntimeError(f"Kafka did not start; see {self.output}")
            time.sleep(0.1)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def stop(self) -> None:
        self.process.terminate()
        self.process.wait()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=9092, help="the controller takes the next one")
    parser.add_argument("--data-dir", type=Path, default=HERE / "data")
    options = parser.parse_args()
    broker = Broker(options.data_dir, options.port, options.port + 1)
    try:
        broker.start()
    except RuntimeError as error:
        raise SystemExit(error) from None
    print(f"Kafka is ready. Use it with: evalog serve --kafka {broker.address}", flush=True)
    with suppress(KeyboardInterrupt):
        broker.process.wait()
    broker.stop()


if __name__ == "__main__":
    main()
