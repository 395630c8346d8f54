"""The pause, resume and delete commands, which capture rules, scoring rules and alerts all have."""

from collections.abc import Callable, Mapping
from typing import Any

import click

from evalog.cli.common.output import say


def pause_resume_delete(
    noun: str, find: Callable[[str], Any], notes: Mapping[str, str] = {}, **helps: str
) -> list[click.Command]:
    """Makes a command for each keyword of `helps`, with that keyword's value as its help.

    The command passes its NAME argument to `find`, and calls the result's method of the same name as the command.
    It then prints its entry in `notes`, if it has one.
    """

    def command(verb: str) -> click.Command:
        @click.command(verb, help=helps[verb])
        @click.argument("name")
        def act(name: str) -> None:
            getattr(find(name), verb)()
            say(f"{verb.capitalize()}d the {noun} {name}")
            if verb in notes:
                say(notes[verb], err=True)

        return act

    return list(map(command, helps))
