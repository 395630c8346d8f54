"""What the routes share: decorators, and the bounds of paging parameters."""

from functools import partial
from typing import Annotated

import litestar
from litestar.params import Parameter

from evalog.schemas.limits import MAX_PAGE_SIZE

Limit = Annotated[int, Parameter(ge=1, le=MAX_PAGE_SIZE)]
Offset = Annotated[int, Parameter(ge=0, lt=1 << 48)]

# The services block, so each handler runs on a thread.
get = partial(litestar.get, sync_to_thread=True)
post = partial(litestar.post, sync_to_thread=True, status_code=200)
put = partial(litestar.put, sync_to_thread=True)
patch = partial(litestar.patch, sync_to_thread=True)
delete = partial(litestar.delete, sync_to_thread=True, status_code=200)
