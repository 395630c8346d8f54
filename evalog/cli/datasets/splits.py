"""`evalog dataset split`."""

from typing import Any

import click

import evalog
from evalog.cli.common.options import as_json, message, option, split_share
from evalog.cli.common.output import facts_of, print_json, print_table, print_version, say
from evalog.schemas.api.splits import BY_CONVERSATION


@click.command()
@click.argument("name")
@click.argument("shares", nargs=-1, type=split_share, metavar="[SPLIT=SHARE]...")
@option("--group-by", default=BY_CONVERSATION, metavar="FIELD", help="Keep records with one value together.")
@message
@option("--expected-version", type=int, help="Fail unless the dataset is at this version.")
@as_json
def split(
    name: str, shares: tuple[tuple[str, float], ...], group_by: str, as_json: bool, **options: Any
) -> None:
    """Give a split to each record that has none, as in `split NAME train=0.8 test=0.2`.

    With no shares, only count the records of each split.
    """
    dataset = evalog.get_dataset(name)
    version = dataset.assign_splits(dict(shares), group_by=group_by, **options) if shares else None
    counts = version.splits if version else dataset.splits(group_by=group_by)
    if as_json:
        print_json(facts_of(counts) | {"assigned": version.updated if version else 0})
        return
    if version:
        print_version(version)
    rows = [*counts.records.items(), *([("(no split)", counts.unassigned)] if counts.unassigned else [])]
    total = sum(size for _, size in rows) or 1
    print_table(["split", "records", "share"], ([label, size, f"{size / total:.1%}"] for label, size in rows))
    if counts.divided_groups and not version:
        say(f"{counts.divided_groups} groups by {group_by} have records in more than one split.")
