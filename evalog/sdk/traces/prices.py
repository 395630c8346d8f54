"""What models cost."""

from evalog.schemas.traces import Price
from evalog.sdk.client import current_client


def get_prices() -> dict[str, Price]:
    return current_client().get("/prices", dict[str, Price])


def set_price(model: str, input: float, output: float) -> None:
    """Sets the price of a million tokens, for spans that arrive from now on."""
    current_client().post(
        "/prices", dict[str, Price], {"model": model, "price": {"input": input, "output": output}}
    )


def delete_price(model: str) -> None:
    current_client().post("/prices", dict[str, Price], {"model": model, "price": None})
