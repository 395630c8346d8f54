"""Pushing dashboards as server-sent events. Viewers of one view share a computation, and hold no thread."""

import asyncio
import logging
import threading
import time
from collections.abc import AsyncGenerator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import msgspec

from evalog.projections.storage.tables import TableSets
from evalog.schemas.api.monitoring import Freshness
from evalog.schemas.errors import EvalogError
from evalog.schemas.names import now_ms, to_datetime
from evalog.server.dashboards.catalog import PanelCatalog
from evalog.server.dashboards.service import Dashboards, View
from evalog.server.datasets.catalog import DatasetCatalog
from evalog.server.wiring import Service
from evalog.streams.catalog.folding import Catalog
from evalog.streams.logs.base import Log
from evalog.streams.processors.replay import PROCESSORS
from evalog.streams.processors.watermark import Progress, Watermark

# A dashboard that lacks something older than this is not called live.
LAGGING_MS = 3000
_POLL_SECONDS = 0.1
_HEARTBEAT_SECONDS = 1
# Only this many dashboards are computed at once, however many are open, so that ingest is not starved.
_COMPUTATIONS_AT_ONCE = 2

logger = logging.getLogger(__name__)


class _Feed:
    """The newest dashboard of one view. A slow viewer skips to it, so nothing queues up."""

    def __init__(self) -> None:
        self.viewers = 0
        self.dashboard: bytes | None = None
        self.complete_until: int | None = None
        self.problem: str | None = None
        self.changed = asyncio.Event()
        self._opened = now_ms()

    def announce(self) -> None:
        self.changed.set()
        self.changed = asyncio.Event()

    def freshness(self) -> Freshness:
        """This goes by the clock, so that a query that hangs also shows as lag."""
        now, complete = now_ms(), self.complete_until
        freshness = Freshness("lagging", to_datetime(complete) if complete else None, self.problem)
        if not self.problem and complete and now - complete < LAGGING_MS:
            freshness.state = "live"
        elif not self.problem and now - self._opened < LAGGING_MS:
            freshness.state = "checking"
        return freshness


class LiveDashboards(Service):
    """Watches the checkpoints rather than this process's processors, so any server can serve any viewer."""

    def __init__(self, log: Log, table_sets: TableSets, catalog: Catalog, dashboards: Dashboards) -> None:
        self._table_sets = table_sets
        self._catalog = catalog
        self._dashboards = dashboards
        self._feeds: dict[View, _Feed] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._computers = ThreadPoolExecutor(_COMPUTATIONS_AT_ONCE, "dashboard")
        self._watermark = Watermark(log, *(each.topic_name for each in PROCESSORS))
        self._polled: tuple[float, Progress] | None = None
        self._polling = threading.Lock()
        self._closed = False

    def close(self) -> None:
        """Ends every stream. Call it on the event loop."""
        self._closed = True
        for feed in self._feeds.values():
            feed.announce()
        for task in self._tasks:
            task.cancel()

    async def events(self, view: View) -> AsyncGenerator[str, None]:
        """Yields DashboardUpdates as JSON. One comes at least every second, so silence means a lost connection."""
        if (feed := self._feeds.get(view)) is None:
            feed = self._feeds[view] = _Feed()
            self._tasks.add(task := asyncio.create_task(self._keep_fresh(view, feed)))
            task.add_done_callback(self._tasks.discard)
        feed.viewers += 1
        sent = None
        try:
            while not self._closed:
                changed = feed.changed
                update: dict[str, object] = {"freshness": feed.freshness()}
                if feed.dashboard and feed.dashboard is not sent:
                    update["dashboard"] = msgspec.Raw(sent := feed.dashboard)
                yield msgspec.json.encode(update).decode()
                with suppress(TimeoutError):
                    async with asyncio.timeout(_HEARTBEAT_SECONDS):
                        await changed.wait()
        finally:
            feed.viewers -= 1
            if not feed.viewers:
                del self._feeds[view]

    async def _keep_fresh(self, view: View, feed: _Feed) -> None:
        computed_from, loop = None, asyncio.get_running_loop()
        while feed.viewers:
            before, rest = (feed.dashboard, feed.freshness().state), _POLL_SECONDS
            try:
                progress = await asyncio.to_thread(self._progress)
                if (inputs := self._inputs(view, progress)) != computed_from:
                    started = time.monotonic()
                    dashboard = await loop.run_in_executor(self._computers, self._encoded, view)
                    computed_from = inputs
                    feed.dashboard = feed.dashboard if dashboard == feed.dashboard else dashboard
                    # A costly view is computed at most half of the time.
                    rest = max(rest, time.monotonic() - started)
                feed.complete_until, feed.problem = progress.complete_until, None
            except Exception as error:
                if not (known := isinstance(error, EvalogError)) and feed.problem is None:
                    logger.exception("a dashboard could not be computed")
                feed.problem = str(error) if known else "the server met an unexpected error"
                rest = _HEARTBEAT_SECONDS
            if (feed.dashboard, feed.freshness().state) != before:
                feed.announce()
            await asyncio.sleep(rest)

    def _encoded(self, view: View) -> bytes:
        return msgspec.json.encode(self._dashboards.compute(view))

    def _progress(self) -> Progress:
        """How far the tables have got. The answer is shared by all views for a moment."""
        with self._polling:
            if self._polled is None or time.monotonic() - self._polled[0] > _POLL_SECONDS / 2:
                progress = self._watermark.read(self._table_sets.current)
                self._polled = (time.monotonic(), progress)
            return self._polled[1]

    def _inputs(self, view: View, progress: Progress) -> object:
        """All that a dashboard depends on. While it stays the same, nothing is computed."""
        catalog = self._catalog.state
        saved = (catalog[PanelCatalog].of(view.experiment), catalog[DatasetCatalog].all())
        return progress.tables, progress.positions, saved, now_ms() // 60_000
