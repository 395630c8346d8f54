"""The commands that capture rules, scoring rules and alerts all have."""

from collections.abc import Callable
from typing import Any

import click

from evalog.cli.common.output import say


def standing_commands(noun: str, find: Callable[[str], Any], **helps: str) -> list[click.Command]:
    """`helps` has the help of pause, resume and delete, which are methods of what `find` gives for a name."""

    def command(verb: str) -> click.Command:
        @click.command(verb, help=helps[verb])
        @click.argument("name")
        def act(name: str) -> None:
            getattr(find(name), verb)()
            say(f"{verb.capitalize()}d the {noun} {name}")

        return act

    return list(map(command, helps))
