"""The `erase` command."""

import click

from evalog.cli.common.options import as_json, option
from evalog.cli.common.output import print_json, print_list, say
from evalog.schemas.api.erasure import Erasure, ErasurePreview
from evalog.sdk.administration import erasure as sdk


def _counts(of: Erasure | ErasurePreview) -> str:
    counts = {"record": of.records, "trace": of.traces, "run line": of.lines}
    return ", ".join(f"{number} {what}{'' if number == 1 else 's'}" for what, number in counts.items())


def _print_all(as_json: bool) -> None:
    print_list(
        sdk.list_erasures(),
        as_json,
        {
            "time": lambda each: each.time,
            "by": lambda each: each.actor,
            "of": lambda each: f"{each.kind} {each.target}",
            "erased": lambda each: _counts(each) if each.completion_time else each.problem or "not yet",
            "reason": lambda each: each.reason,
        },
        "Nothing has been erased.",
    )


# The options that choose what to erase, and --yes, are not read from the environment. A variable must never cause an
# erasure, and EVALOG_USER already means the author's name.
@click.command()
@click.option("--dataset", metavar="NAME", help="A deleted dataset, or the one that has --record.")
@click.option("--record", "record_id", metavar="ID", help="A record, in all its versions.")
@click.option("--trace", "trace_id", metavar="ID", help="A trace and all that came from it.")
@click.option(
    "--user", "user_id", metavar="ID", help="All traces with this user id, and all that came from them."
)
@option("--reason", default="", help="Kept for ever in the history, so name no person in it.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
@click.option("--list", "listing", is_flag=True, help="List the erasures so far.")
@as_json
def erase(reason: str, yes: bool, listing: bool, as_json: bool, **target: str | None) -> None:
    """Remove text for good from the log and the tables. Writes are paused meanwhile."""
    if listing:
        return _print_all(as_json)
    preview = sdk.preview_erasure(**target)
    for kept in preview.kept:
        say(
            f"Kept: record {kept.record_id} of {kept.dataset}, which is linked to trace {kept.trace_id}",
            err=True,
        )
    if not yes:
        click.confirm(f"Erase {_counts(preview)} for good?", abort=True, err=True)
    done = sdk.erase(**target, reason=reason)
    return print_json(done) if as_json else say(f"Erased {_counts(done)}")
