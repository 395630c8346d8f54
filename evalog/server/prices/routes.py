"""Routes for prices."""

from evalog.schemas.api.traces import ModelPrice
from evalog.schemas.prices import Price
from evalog.server.access.caller import Caller
from evalog.server.access.guard import Access
from evalog.server.http.routes import API, Routes
from evalog.server.prices.service import Prices

routes = Routes(f"{API}/prices", tags=["settings"])


@routes.get(access=Access.DATA)
def list_prices(prices: Prices, model: str | None = None, provider: str = "") -> dict[str, Price]:
    return prices.current(model, provider)


@routes.post(access=Access.CONFIGURE)
def set_price(prices: Prices, caller: Caller, data: ModelPrice) -> dict[str, Price]:
    return prices.set(caller, data.model, data.price, data.use_list_price)
