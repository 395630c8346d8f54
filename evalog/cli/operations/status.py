"""`evalog status`."""

import sys
from contextlib import suppress

import click

from evalog.cli.common.options import as_json, option
from evalog.cli.common.output import print_facts, print_json, print_table, say
from evalog.schemas.api.dropped_spans import DroppedSpans
from evalog.schemas.api.status import SetAsideEvent, Status
from evalog.schemas.errors import EvalogError


@click.command()
@option("--max-lag", type=click.IntRange(0), default=1000, help="How many messages a topic may be behind.")
@as_json
def status(max_lag: int, as_json: bool) -> None:
    """Show the state of the server or worker at --url.

    The exit status is 1 if it is not ready, a part of it is stuck or too far behind, or events were set aside.
    Spans that apps dropped are shown, but are no fault of the server.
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
                "dropped spans": found.dropped_spans,
            }
        )
        say("")
        print_table(
            ("topic", "lag"),
            ((each.topic, "unknown" if each.lag is None else each.lag) for each in found.topics),
        )
        say("")
        well = "The server is well, but apps have dropped spans" if found.dropped_spans else "All is well"
        for line in faults or [well]:
            say(line)
        print_set_aside(found.set_aside)
        if found.dropped_spans and not found.unready:
            # A worker does not serve the counts by experiment.
            with suppress(EvalogError):
                for each in client.get("/dropped-spans", list[DroppedSpans]):
                    say(
                        f"Dropped in {each.experiment}: {each.count}, last at {each.last_time:%Y-%m-%d %H:%M} UTC"
                    )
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
