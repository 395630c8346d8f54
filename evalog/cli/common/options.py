"""Options and argument types that several commands share."""

import json
from collections.abc import Callable
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])


def option(flag: str, *names: str, **settings: Any) -> Callable[[Command], Command]:
    """Declares an option that can also be set in the environment: --data-dir as EVALOG_DATA_DIR, and so on."""
    variable = "EVALOG_" + flag.partition("/")[0].removeprefix("--").replace("-", "_").upper()
    return click.option(flag, *names, envvar=variable, show_default=True, **settings)


def together(*decorators: Callable[[Any], Any]) -> Callable[[Command], Command]:
    """Combines several option decorators into one."""

    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def json_text(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"not valid JSON: {error}") from None


def json_or_text(text: str) -> Any:
    """Parses the argument as JSON if it is valid JSON, such as `false` or `3`. Anything else stays text."""
    try:
        return json_text(text)
    except ValueError:
        return text


def key_value(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not (key and equals):
        raise ValueError(f"expected KEY=VALUE, got {text!r}")
    return key, value


def split_share(text: str) -> tuple[str, float]:
    """Reads `test=0.2` or `test=20%`."""
    name, share = key_value(text)
    try:
        return name, float(share.removesuffix("%")) / (100 if share.endswith("%") else 1)
    except ValueError:
        raise ValueError(f"expected a share such as {name}=0.2 or {name}=20%, got {text!r}") from None


def given(**values: Any) -> dict[str, Any]:
    """Returns only the options that the user gave."""
    return {name: value for name, value in values.items() if value is not None and value != ()}


as_json = option("--json", "as_json", is_flag=True, help="Print JSON.")
message = option("--message", "-m", help="Why the change was made.")
write_options = together(
    message,
    option("--expected-version", type=int, help="Fail unless the dataset is at this version."),
    option(
        "--base-version", type=int, help="The version that you saw. Fail if this clashes with a later change."
    ),
)
edit_options = together(
    write_options,
    option(
        "--on-conflict",
        type=click.Choice(["refuse", "mine", "theirs"]),
        help="Whose value stays where both sides changed it.  [default: refuse]",
    ),
)
since_until = together(
    option("--since", metavar="WHEN", help="A duration ago, such as 7d, or an ISO 8601 time."),
    option("--until", metavar="WHEN"),
)
trace_selection = together(
    option("--filter", help='Such as "latency_ms > 500 AND feedback.thumbs_up = false".'),
    option("--experiment"),
    since_until,
)
mapping = option(
    "--mapping", type=json_text, metavar="JSON", help='Such as {"inputs": {"q": "${trace.question}"}}.'
)
redact_patterns = option(
    "--redact-pattern", "redact_patterns", multiple=True, metavar="REGEX", help="Also redact this."
)
