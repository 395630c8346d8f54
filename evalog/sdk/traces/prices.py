"""The prices of models, from which the server works out what each span cost."""

from evalog.schemas.traces import Price
from evalog.sdk.client import current_client


def get_prices() -> dict[str, Price]:
    """Returns the price of a million input and output tokens, by model."""
    return current_client().get("/prices", dict[str, Price])


def set_price(model: str, input: float, output: float) -> None:
    """Sets a model's price for a million input and output tokens. It applies to spans that arrive from now on."""
    current_client().post(
        "/prices", dict[str, Price], {"model": model, "price": {"input": input, "output": output}}
    )


def delete_price(model: str) -> None:
    """Removes a model's price."""
    current_client().post("/prices", dict[str, Price], {"model": model, "price": None})
