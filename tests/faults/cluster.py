"""A whole installation on loopback: three brokers, ClickHouse, two servers and two workers."""

import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from deploy.clickhouse.listener import Listener
from deploy.kafka.broker import QUICK_START, Broker
from tests.support.processes import Server, Worker, eventually, free_port, is_listening, new_clickhouse

# Far longer than anything takes on a quiet machine.
PATIENCE = 240
# Kafka notices a lost node in seconds, so that a short fault moves leaders and shrinks replica sets.
_ALERT = {
    "broker.heartbeat.interval.ms": "500",
    "broker.session.timeout.ms": "3000",
    "replica.lag.time.max.ms": "4000",
    "leader.imbalance.check.interval.seconds": "10",
    "offsets.topic.segment.bytes": "1048576",
}


class Cluster(NamedTuple):
    brokers: list
    clickhouse: Listener
    servers: list
    workers: list

    def members(self):
        groups = {"broker": self.brokers, "server": self.servers, "worker": self.workers}
        named = {f"{role} {at}": each for role, group in groups.items() for at, each in enumerate(group, 1)}
        return named | {"clickhouse": self.clickhouse}

    def is_up(self):
        for name, member in self.members().items():
            assert member.process.poll() is None, (
                f"{name} exited by itself:\n{member.output.read_text()[-3000:]}"
            )
        return (
            all(broker.is_ready() for broker in self.brokers)
            and all(is_listening(each.port) for each in (self.clickhouse, *self.servers))
            and all(worker.has_started() for worker in self.workers)
        )


@contextmanager
def running_cluster(directory):
    voters = [free_port() for _ in range(3)]
    brokers = [
        Broker(
            directory / f"broker-{at}",
            free_port(),
            port,
            voters=voters,
            settings=_ALERT,
            java_options=QUICK_START,
        )
        for at, port in enumerate(voters, 1)
    ]
    listener = new_clickhouse(directory / "clickhouse")
    kafka = ",".join(broker.address for broker in brokers)
    servers = [Server(directory / f"server-{at}", kafka, listener.url, "evalog") for at in (1, 2)]
    workers = [Worker(directory / f"worker-{at}.log", servers[0]) for at in (1, 2)]
    cluster = Cluster(brokers, listener, servers, workers)
    with ExitStack() as stack:

        def launch(member):
            member.launch()
            stack.callback(member.kill)

        with ThreadPoolExecutor() as pool:
            list(pool.map(launch, [*brokers, listener]))
        eventually(lambda: all(broker.is_ready() for broker in brokers), PATIENCE)
        for member in (*servers, *workers):
            launch(member)
        eventually(lambda: cluster.is_up() and all(server.is_healthy() for server in servers), PATIENCE)
        yield cluster


@contextmanager
def killed(member):
    member.kill()
    yield
    member.launch()


@contextmanager
def paused(member):
    member.process.send_signal(signal.SIGSTOP)
    yield
    member.process.send_signal(signal.SIGCONT)


@contextmanager
def restarted(member):
    """Restarts as a service manager does. It asks the member to stop, and kills it when the fault ends."""
    member.process.terminate()
    yield
    member.kill()
    member.launch()


FAULTS = {"kill": killed, "pause": paused, "restart": restarted}
