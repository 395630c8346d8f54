"""Routes for experiments, prices and retention."""

from litestar import Router

from evalog.schemas.api.datasets import Experiment, NewExperiment
from evalog.schemas.api.traces import ModelPrice, Retention
from evalog.schemas.errors import InvalidInputError
from evalog.schemas.events.catalog import PriceSet, RetentionSet
from evalog.schemas.names import check_name, now_ms
from evalog.schemas.traces import Price
from evalog.server.access.caller import Caller
from evalog.server.access.guard import Access
from evalog.server.http.routes import get, post, put
from evalog.server.wiring import Services

_MAX_PRICE = 10**9


@get("/experiments", access=Access.DATA)
def list_experiments(services: Services) -> list[Experiment]:
    return services.experiments.all()


@post(
    "/experiments",
    access=Access.DATA,
    description="Gives the experiment of this name, creating it if need be.",
)
def create_experiment(services: Services, caller: Caller, data: NewExperiment) -> Experiment:
    return services.experiments.ensure(data.name, caller.actor)


@get("/prices", access=Access.DATA)
def list_prices(services: Services) -> dict[str, Price]:
    return services.catalog.current().prices


@post("/prices", access=Access.CONFIGURE)
def set_price(services: Services, caller: Caller, data: ModelPrice) -> dict[str, Price]:
    if data.price and not (0 <= data.price.input <= _MAX_PRICE and 0 <= data.price.output <= _MAX_PRICE):
        raise InvalidInputError(f"a price must be between 0 and {_MAX_PRICE}")
    event = PriceSet(check_name(data.model, "the model"), data.price, time=now_ms(), actor=caller.actor)
    return services.catalog.submit(event).prices


@get("/retention", access=Access.DATA)
def get_retention(services: Services) -> Retention:
    return Retention(services.catalog.current().retention_days)


@put("/retention", access=Access.CONFIGURE)
def set_retention(services: Services, caller: Caller, data: Retention) -> Retention:
    return Retention(
        services.catalog.submit(RetentionSet(data.days, time=now_ms(), actor=caller.actor)).retention_days
    )


router = Router(
    "/",
    tags=["settings"],
    route_handlers=[
        list_experiments,
        create_experiment,
        list_prices,
        set_price,
        get_retention,
        set_retention,
    ],
)
