"""`evalog status`."""

import sys

import click

from evalog.cli.common.options import as_json, option
from evalog.cli.common.output import print_facts, print_json, print_table, say
from evalog.schemas.api.status import SetAsideEvent, Status


@click.command()
@option("--max-lag", type=click.IntRange(0), default=1000, help="How many messages a topic may be behind.")
@as_json
def status(max_lag: int, as_json: bool) -> None:
    """Show the state of the server or worker at --url.

    The exit status is 1 if it is not ready, a part of it is stuck or too far behind, or events were set aside.
    """
    from evalog.sdk.client import current_client

    client = current_client()
    found = client.get("/status", Status)
    faults = _faults(found, max_lag)
    if as_json:
        print_json(found)
    else:
        print_facts(
            {
                "evalog": f"{found.version} at {client.url}",
                "log": found.log,
                "tables": found.tables,
                "ready": "no" if found.unready else "yes",
            }
        )
        say("")
        print_table(
            ("topic", "lag"),
            ((each.topic, "unknown" if each.lag is None else each.lag) for each in found.topics),
        )
        say("")
        for line in faults or ["All is well"]:
            say(line)
        print_set_aside(found.set_aside)
    sys.exit(1 if faults else 0)


def _faults(found: Status, max_lag: int) -> list[str]:
    faults = [f"Not ready: {found.unready}"] if found.unready else []
    for each in found.topics:
        if each.problem and each.problem != found.unready:
            faults.append(f"{each.topic} is stuck: {each.problem}")
        if (each.lag or 0) > max_lag:
            faults.append(f"{each.topic} is {each.lag} messages behind")
    faults += [f"{name} is retrying: {problem}" for name, problem in found.problems.items()]
    if found.set_aside_count:
        faults.append(f"Events set aside: {found.set_aside_count}")
    return faults


def print_set_aside(events: list[SetAsideEvent]) -> None:
    for event in events:
        say(f"Set aside: {event.topic}[{event.log_partition}] offset {event.log_offset}: {event.reason}")
