"""`evalog price`: what models cost."""

import click

import evalog
from evalog.cli.common.options import as_json
from evalog.cli.common.output import fields, print_list, say


@click.group()
def price() -> None:
    """Show and edit what models cost, for a million tokens."""


@price.command("list")
@as_json
def list_prices(as_json: bool) -> None:
    """List the prices."""
    rows = [
        {"model": model, "input": each.input, "output": each.output}
        for model, each in evalog.get_prices().items()
    ]
    print_list(rows, as_json, fields("model", "input", "output"), "No prices")


@price.command("set")
@click.argument("model")
@click.argument("input", type=float)
@click.argument("output", type=float)
def set_price(model: str, input: float, output: float) -> None:
    """Set a model's price, for spans that arrive from now on."""
    evalog.set_price(model, input, output)
    say(f"Set the price of {model}")


@price.command("delete")
@click.argument("model")
def delete_price(model: str) -> None:
    """Remove a model's price."""
    evalog.delete_price(model)
    say(f"Removed the price of {model}")
