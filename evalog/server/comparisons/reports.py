"""Comparing one or more candidates with a baseline."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from urllib.parse import urlencode

import msgspec

from evalog.projections.runs.answers import Side
from evalog.projections.runs.latency import app_latency
from evalog.projections.runs.states import RunQuery
from evalog.schemas.api.comparison_reports import ComparisonReport, SharedEvaluator
from evalog.schemas.api.comparisons import Comparison
from evalog.server.comparisons.compared_runs import ComparedRuns
from evalog.server.comparisons.describing import described, labels_of, scorer_changed, warnings_about
from evalog.server.comparisons.evaluators import Choice, Evaluated, choose_evaluations, evaluations_by
from evalog.server.runs.scores import RunScores
from evalog.server.runs.service import Runs
from evalog.server.wiring import Service
from evalog.streams.logs.base import RESULTS
from evalog.streams.processors.running import Processors

_MOST_EVALUATIONS = 200


class Options(msgspec.Struct, kw_only=True, omit_defaults=True):
    """What a comparison is asked besides its runs. The page in the web app has the same parameters."""

    lower: list[str] = []
    higher: list[str] = []
    by: str | None = None
    evaluator: str | None = None


@dataclass
class ComparisonReports(Service):
    _runs: Runs
    _scores: RunScores
    _compared: ComparedRuns
    _processors: Processors

    def compare(
        self, baseline: str, candidates: Sequence[str], most_lines: int, options: Options
    ) -> list[ComparisonReport]:
        sides = self._compared.find(baseline, candidates)
        url, labels = self._url(sides, options), labels_of(sides)
        choices = self._choices(sides, labels)
        if options.evaluator is not None:
            chosen = evaluations_by(options.evaluator, choices)
            sides = [Side(each, side.answered) for each, side in zip(chosen, sides, strict=True)]
        tables = self._processors.readable(RESULTS)
        apps = [(side.answered, self._runs.attempts(side.answered.info)) for side in sides]
        with ThreadPoolExecutor(1) as meanwhile:
            latencies = meanwhile.map(lambda app: app_latency(tables, *app), apps)
            comparisons = [self._comparison(sides[0], side, most_lines, options) for side in sides[1:]]
        runs = [
            described(side, label, self._compared.page_of(side.scored.info), latency)
            for side, label, latency in zip(sides, labels, latencies, strict=True)
        ]
        return [
            ComparisonReport(
                **msgspec.structs.asdict(comparison),
                baseline=runs[0],
                candidate=run,
                lower=options.lower,
                higher=options.higher,
                by=options.by,
                warnings=list(warnings_about(sides[0], side, (labels[0], run.label))),
                evaluators=[SharedEvaluator(name, each.problem) for name, each in choices.items()],
                url=url,
            )
            for comparison, side, run in zip(comparisons, sides[1:], runs[1:], strict=True)
        ]

    def _comparison(self, baseline: Side, candidate: Side, most_lines: int, options: Options) -> Comparison:
        old, new = baseline.scored.info.run_id, candidate.scored.info.run_id
        found = self._scores.compare(
            old, new, most_lines, lower=options.lower, higher=options.higher, by=options.by
        )
        incomparable = {name for name in found.scores if scorer_changed(baseline, candidate, name)}
        for scores in (found.scores, *found.slices.values()):
            for name in scores.keys() & incomparable:
                scores[name].verdict = "scorer changed"
        # A stable sort, so that scores are otherwise in order of name.
        found.scores = dict(sorted(found.scores.items(), key=lambda item: not item[1].lost))
        return found

    def _choices(self, sides: Sequence[Side], labels: Sequence[str]) -> dict[str, Choice]:
        queries = (RunQuery(base_run_id=side.answered.info.run_id) for side in sides)
        found = (self._runs.search(query, None, _MOST_EVALUATIONS) for query in queries)
        return choose_evaluations(list(map(Evaluated, labels, found)))

    def _url(self, sides: Sequence[Side], options: Options) -> str:
        baseline, *candidates = (side.scored.info.run_id for side in sides)
        query = urlencode(
            {"baseline": baseline, "candidate": candidates, **msgspec.to_builtins(options)}, doseq=True
        )
        return f"{self._compared.page_of(sides[0].scored.info, 'compare')}?{query}"
