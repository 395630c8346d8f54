"""A single Apache Kafka broker on loopback, in KRaft mode. `make kafka` runs it, and so do the tests."""

import argparse
import base64
import socket
import subprocess
import time
import uuid
from contextlib import suppress
from pathlib import Path

HERE = Path(__file__).parent
START_SECONDS = 90

PROPERTIES = """
process.roles=broker,controller
node.id=1
controller.quorum.voters=1@127.0.0.1:{controller_port}
listeners=PLAINTEXT://127.0.0.1:{port},CONTROLLER://127.0.0.1:{controller_port}
controller.listener.names=CONTROLLER
log.dirs={logs}
auto.create.topics.enable=false
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
group.initial.rebalance.delay.ms=0
log.cleaner.dedupe.buffer.size=8388608
"""


class Broker:
    def __init__(self, directory: Path, port: int, controller_port: int) -> None:
        self.address = f"127.0.0.1:{port}"
        self._port = port
        self._directory = directory.resolve()
        self._directory.mkdir(parents=True, exist_ok=True)
        self._properties = self._directory / "server.properties"
        logs = self._directory / "logs"
        self._properties.write_text(PROPERTIES.format(port=port, controller_port=controller_port, logs=logs))

    def _java(self, *arguments: str | Path) -> list[str | Path]:
        if not any(HERE.glob("libs/kafka_*.jar")):
            raise RuntimeError("Kafka's jars are missing; `make test` or `make kafka` fetches them")
        level = "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"
        return ["java", "-Xmx768m", "-XX:+UseSerialGC", level, "-cp", HERE / "libs" / "*", *arguments]

    def _is_listening(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self._port)) == 0

    def start(self) -> None:
        if self._is_listening():
            raise RuntimeError(f"{self.address} is in use")
        output_path = self._directory / "broker.log"
        with output_path.open("ab") as output:
            if not (self._directory / "logs" / "meta.properties").exists():
                cluster = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
                command = self._java(
                    "kafka.tools.StorageTool", "format", f"--cluster-id={cluster}", "-c", self._properties
                )
                subprocess.run(command, check=True, stdout=output, stderr=output)
            self.process = subprocess.Popen(
                self._java("kafka.Kafka", self._properties), stdout=output, stderr=output
            )
        deadline = time.monotonic() + START_SECONDS
        while not self._is_listening():
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.process.kill()
                raise RuntimeError(f"Kafka did not start; see {output_path}")
            time.sleep(0.1)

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
