"""Reads arguments and YAML files that are written for prompt flow's `pf` command."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from evalog.cli.common.options import Command, key_value, option
from evalog.flows.loading.definition import read_yaml
from evalog.schemas.errors import InvalidInputError

_VARIABLE = re.compile(r"\$\{env:(\w+)\}")


class PairsCommand(click.Command):
    """Lets one flag take several KEY=VALUE words, as `pf` does."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        flags = {flag for each in self.params if each.metavar == "KEY=VALUE..." for flag in each.opts}
        spread: list[str] = []
        for word in args:
            if len(spread) > 1 and spread[-2] in flags and "=" in word and not word.startswith("-"):
                spread.append(spread[-2])
            spread.append(word)
        return super().parse_args(ctx, spread)


def _pair(text: str) -> tuple[str, str]:
    """Parses KEY=VALUE. It decodes UTF-8 first, because under LC_ALL=C Python leaves arguments undecoded."""
    return key_value(text.encode("utf-8", "surrogateescape").decode("utf-8"))


def pairs(flag: str, *names: str, help: str) -> Callable[[Command], Command]:
    """Declares an option that takes KEY=VALUE words and gives the command a dict."""
    return option(
        flag,
        *names,
        multiple=True,
        type=_pair,
        metavar="KEY=VALUE...",
        callback=lambda _context, _parameter, given: dict(given),
        help=help,
    )


def read_declaration(path: Path | None) -> dict[str, Any]:
    """Reads a run.yml or a connection file, and replaces each "${env:NAME}" with that variable's value."""
    if path is None:
        return {}
    try:
        document = _with_variables(read_yaml(path.read_bytes()))
    except (InvalidInputError, OSError) as error:
        raise InvalidInputError(f"{path}: {error}") from None
    if not isinstance(document, dict):
        raise InvalidInputError(f"{path}: expected a mapping")
    return {str(key): value for key, value in document.items() if key != "$schema" and value is not None}


def _with_variables(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_variables(item) for key, item in value.items()}
    if isinstance(value, str) and (variable := _VARIABLE.fullmatch(value)):
        if variable[1] not in os.environ:
            raise InvalidInputError(f"the environment variable {variable[1]} is not set")
        return os.environ[variable[1]]
    return value
