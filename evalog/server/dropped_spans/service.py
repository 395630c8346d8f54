"""Taking apps' reports of dropped spans, and showing the totals."""

from dataclasses import dataclass

from evalog.schemas.api.dropped_spans import DroppedSpans, DropReport
from evalog.schemas.events.base import Actor
from evalog.schemas.events.dropped_spans import SpansDropped
from evalog.schemas.names import now_ms
from evalog.server.access.rights import Rights
from evalog.server.dropped_spans.catalog import DroppedSpanCatalog
from evalog.server.experiments.service import Experiments
from evalog.server.wiring import Service
from evalog.streams.catalog.folding import Catalog


@dataclass
class Drops(Service):
    _catalog: Catalog
    _experiments: Experiments
    _rights: Rights

    def report(self, report: DropReport, actor: Actor) -> None:
        # The name is trimmed as it is for the spans themselves.
        experiment = self._experiments.ensure(report.experiment.strip(), actor)
        self._catalog.submit(
            SpansDropped(
                report_id=report.report_id,
                experiment=experiment.name,
                count=report.count,
                time=now_ms(),
                actor=actor,
            )
        )

    def totals(self, experiment: str | None) -> list[DroppedSpans]:
        if experiment is not None:
            self._rights.require_experiment("read", experiment)
        return [
            each
            for each in self._catalog.current()[DroppedSpanCatalog].all()
            if experiment in (None, each.experiment) and self._rights.in_experiment("read", each.experiment)
        ]
