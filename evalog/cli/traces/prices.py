"""`evalog price`: what models cost."""

from operator import methodcaller
from typing import Any

import click
import msgspec

import evalog
from evalog.cli.common.options import as_json, json_or_text, option
from evalog.cli.common.output import print_facts, print_json, print_list, say
from evalog.schemas.errors import NotFoundError

_COLUMNS = ("model", "input", "output", "cache_read", "cache_write", "reasoning")


@click.group()
def price() -> None:
    """Show and edit what models cost, for a million tokens."""


@price.command("list")
@as_json
def list_prices(as_json: bool) -> None:
    """List your own prices, and then the list prices."""
    rows = [{"model": model} | msgspec.to_builtins(each) for model, each in evalog.get_prices().items()]
    columns = {name: methodcaller("get", name) for name in _COLUMNS}
    print_list(rows, as_json, columns | {"tiers": lambda row: len(row.get("tiers", ())) or None}, "No prices")


@price.command("show")
@click.argument("model")
@option("--provider", help="Who serves it, as spans name them, such as aws.bedrock.")
@as_json
def show_price(model: str, provider: str | None, as_json: bool) -> None:
    """Show every rate that a call to a model would get now."""
    if (found := evalog.get_price(model, provider)) is None:
        raise NotFoundError(f"{model!r} has no price; give it one with `evalog price set`")
    (print_json if as_json else print_facts)(msgspec.to_builtins(found))


@price.command("set")
@click.argument("model")
@click.argument("input", type=float)
@click.argument("output", type=float)
@option("--cache-read", type=float, help="For input read from the cache. By default, INPUT.")
@option("--cache-write", type=float, help="For input written to the cache. By default, INPUT.")
@option("--cache-write-1h", type=float, help="For input cached for an hour. By default, as --cache-write.")
@option("--reasoning", type=float, help="For reasoning tokens. By default, OUTPUT.")
@option("--audio-input", type=float, help="By default, INPUT.")
@option("--audio-output", type=float, help="By default, OUTPUT.")
@option("--per-call", type=float, help="A fee for each call.")
@option("--tier", "tiers", type=json_or_text, multiple=True, help="JSON: above_input_tokens, and the rates.")
def set_price(model: str, input: float, output: float, **rates: Any) -> None:
    """Set a model's price, for spans that arrive from now on."""
    evalog.set_price(model, input, output, **rates)
    say(f"Set the price of {model}")


@price.command("delete")
@click.argument("model")
def delete_price(model: str) -> None:
    """Leave a model with no price, not even its list price."""
    evalog.delete_price(model)
    say(f"Removed the price of {model}")


@price.command("reset")
@click.argument("model")
def reset_price(model: str) -> None:
    """Give a model its list price again."""
    evalog.reset_price(model)
    say(f"Reset the price of {model}")
