"""Reading, comparing and gating runs."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, Unpack, overload

from evalog.dependencies import require_libraries
from evalog.schemas.api import runs as api
from evalog.schemas.api.gates import GateVerdict
from evalog.schemas.api.run_audit import RunLogEntry, RunVerification
from evalog.schemas.api.run_statistics import ScoreStatistics
from evalog.schemas.lines import LineCounts, RunStatus
from evalog.sdk.client import Client, current_client, page_size
from evalog.sdk.datasets.reader import DatasetReader
from evalog.sdk.notebooks import page_url
from evalog.sdk.runs.display import run_html
from evalog.sdk.runs.gate_checks import GateChecks, gate_request
from evalog.sdk.runs.verdicts import watched

if TYPE_CHECKING:
    import pandas as pd

    from evalog.formats.evidence.verifying import Evidence

logger = logging.getLogger(__name__)

_LINES_PER_PAGE = 2000


class Run:
    """A run of a flow or of scorers. Its attributes are as of the last call that read or changed it."""

    def __init__(self, client: Client, info: api.RunInfo) -> None:
        self._client = client
        self._path = f"/runs/{info.run_id}"
        self.info = info
        self.id = info.run_id
        self.name = info.name

    def __repr__(self) -> str:
        return f"<Run {self.name} {self.status}: {self.metrics}, {self.coverage}>"

    def _repr_html_(self) -> str:
        return run_html(self.refresh().info, self.statistics(), self.url)

    @property
    def url(self) -> str:
        """The address of the run's page in the web app."""
        return page_url(self._client, [self.info.experiment], f"runs/{self.id}")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Run) and other.id == self.id

    def __hash__(self) -> int:
        return hash(self.id)

    @property
    def status(self) -> RunStatus:
        """One of "running", "completed", "failed" and "cancelled"."""
        return self.info.status

    @property
    def error(self) -> str | None:
        """Why the run failed, if it did."""
        return self.info.error

    @property
    def metrics(self) -> api.Metrics:
        """The metrics, exactly as they were logged. None stands for NaN."""
        return self.info.metrics

    @property
    def variant_metrics(self) -> dict[str, api.Metrics]:
        """The metrics that were logged with a `variant_id`, by key and then by that id."""
        return self.info.variant_metrics

    @property
    def counts(self) -> LineCounts:
        """How many lines completed, failed and were skipped."""
        return self.info.counts

    @property
    def coverage(self) -> str:
        """How many lines the metrics cover, as text such as "3 of 6 scored, 1 failed, 2 skipped"."""
        return self.counts.describe(self.info.planned_lines)

    @property
    def tags(self) -> dict[str, str]:
        """The run's tags. Change them with `set_tags`."""
        return self.info.tags

    @property
    def warnings(self) -> list[str]:
        """What to know before trusting the run's metrics."""
        return self.info.warnings

    @property
    def dataset_id(self) -> str | None:
        """The id of the dataset that the run read, if it read one."""
        return self.info.dataset.dataset_id if self.info.dataset else None

    @property
    def dataset_version(self) -> int | None:
        """The version of the dataset that the run pinned."""
        return self.info.dataset.version if self.info.dataset else None

    @property
    def dataset_digest(self) -> str | None:
        """The digest of the dataset at that version."""
        return self.info.dataset.digest if self.info.dataset else None

    @property
    def seal(self) -> str | None:
        """The hash of the run as it ended. Keep it elsewhere, and `verify` can prove that the run is still that one.

        If it is None, `info.no_seal_because` says why.
        """
        return self.info.seal

    def verify(self, expect: str | None = None) -> RunVerification:
        """Replays the run's events and compares the result with the tables, and its seal with `expect`.

        It raises IntegrityError if a check fails.
        """
        result = self._client.post(f"{self._path}/verify", RunVerification, {"expect": expect})
        if result.seal is None:
            logger.warning("the run %r has no seal, since %s", self.name, result.no_seal_because)
        return result

    def log(self) -> list[RunLogEntry]:
        """Returns who started the run, changed its tags and ended it, oldest first."""
        return self._client.get(f"{self._path}/log", list[RunLogEntry])

    def refresh(self) -> Self:
        """Reads the run from the server again, and returns it."""
        self.info = self._client.get(self._path, api.RunInfo)
        return self

    def iter_lines(
        self,
        filter: str | None = None,
        *,
        sort: str | None = None,
        limit: int | None = None,
        evaluations: "bool | Iterable[Run | str]" = False,
    ) -> Iterator[api.Line]:
        """Streams lines in order, or by the field `sort` ("-field" for descending).

        `evaluations` adds to each line the results of runs that evaluated it. Pass some runs, or True for all.
        """
        related = ["all"] if evaluations is True else list(map(reference_to, evaluations or ()))
        size = page_size(limit, _LINES_PER_PAGE)
        pages = self._client.pages(
            f"{self._path}/lines", api.LinePage, filter=filter, sort=sort, evaluation=related, limit=size
        )
        return islice(chain.from_iterable(page.lines for page in pages), limit)

    def lines(self, filter: str | None = None, **options: Any) -> list[api.Line]:
        """Returns the lines as a list. `options` are those of `iter_lines`."""
        return list(self.iter_lines(filter, **options))

    def to_df(self, filter: str | None = None) -> "pd.DataFrame":
        """Returns a row for each line, with its record, its outputs, and all that it and its evaluations scored."""
        require_libraries("pandas", needed_by="to_df")
        import pandas as pd

        frame = pd.DataFrame(map(api.line_columns, self.iter_lines(filter, evaluations=True)))
        return frame[api.in_column_order(frame.columns)]

    @overload
    def statistics(self, by: None = None) -> dict[str, ScoreStatistics]: ...

    @overload
    def statistics(self, by: str) -> dict[str, dict[str, ScoreStatistics]]: ...

    def statistics(self, by: str | None = None) -> Mapping[str, Any]:
        """Returns each score's mean with its 95% interval, its distribution, and the records whose trials disagree.

        With `by="tags.KEY"` it returns those for each value of the tag. Lines without the tag are under "".
        """
        if by is None:
            return self._client.get(f"{self._path}/statistics", dict[str, ScoreStatistics])
        return self._client.get(f"{self._path}/slices", dict[str, dict[str, ScoreStatistics]], by=by)

    def evaluations(self) -> list["Run"]:
        """Returns the runs that evaluated this one, newest first."""
        return _search(self._client, None, base=self.id)

    def gate(self, baseline: "Run | str | None" = None, **checks: Unpack[GateChecks]) -> GateVerdict:
        """Checks whether the run is good enough to ship. If it is not, the verdict is false and has reasons.

        `min` and `max` set thresholds for metrics, and no score may have regressed from `baseline`. A name
        stands for the newest other run that has it in this run's experiment. `max_drop` is a change for the worse
        that the data must rule out, in every score or by score. `scores` limits the checks of scores to those
        named. `lower` and `higher` name scores in which that is better. A scorer that differs from the baseline's
        fails the gate, unless `allow_changed_scorers` is true.

        Under pytest, a failed verdict that the test never looks at fails the test.
        """
        request = gate_request(None if baseline is None else reference_to(baseline), checks)
        return watched(self._client.post(f"{self._path}/gate", GateVerdict, request))

    def export_evidence(
        self, file: str | Path, baseline: "Run | str | None" = None, **checks: Unpack[GateChecks]
    ) -> "Evidence":
        """Writes one zip file for an auditor, with the verdict that `gate` gives for these checks, and verifies it."""
        from evalog.formats.evidence.verifying import verify_evidence
        from evalog.formats.replacing import replacing

        request = gate_request(None if baseline is None else reference_to(baseline), checks)
        with replacing(path := Path(file).expanduser()) as stream:
            self._client.download(f"{self._path}/evidence", request, stream)
        return verify_evidence(path, self.seal)

    def set_tags(self, tags: Mapping[str, str | None]) -> None:
        """Sets these tags and keeps the others. A value of None removes its tag."""
        self.info = self._client.post(f"{self._path}/updates", api.RunInfo, {"report": {"tags": tags}})

    def cancel(self) -> None:
        """Cancels the run, from any process, and seals it with the lines that have reached the server."""
        self.info = self._client.post(f"{self._path}/cancel", api.RunInfo, None)


def reference_to(run: Run | str) -> str:
    return run.id if isinstance(run, Run) else run


def _search(client: Client, limit: int | None, **query: Any) -> list[Run]:
    pages = client.pages("/runs", api.RunPage, limit=page_size(limit, 1000), **query)
    return list(islice((Run(client, info) for page in pages for info in page.runs), limit))


def get_run(run_id: str) -> Run:
    """Returns the run with this id, or the newest run with this name."""
    client = current_client()
    return Run(client, client.get("/runs/find", api.RunInfo, name=run_id))


def search_runs(
    dataset: str | DatasetReader | None = None,
    version: int | str | None = None,
    tags: Mapping[str, Any] | None = None,
    *,
    experiment: str | None = None,
    filter: str | None = None,
    limit: int | None = None,
) -> list[Run]:
    """Returns the runs that match, newest first.

    A pinned dataset matches only runs of its version. A tag whose value is None matches any value.
    """
    if isinstance(dataset, DatasetReader):
        version = dataset.version if version is None and dataset.pinned else version
        dataset = dataset.dataset_id
    wanted = [key if value is None else f"{key}={value}" for key, value in (tags or {}).items()]
    query = {"dataset": dataset, "version": version, "experiment": experiment, "filter": filter}
    return _search(current_client(), limit, tag=wanted, **query)
