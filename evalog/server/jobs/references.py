"""The references, such as ${data.question}, that the web app offers for a column mapping."""

from dataclasses import dataclass

import msgspec

from evalog.evaluation.batch.sources import Base, Data, DatasetRecords
from evalog.projections.datasets.reading.records import PageStart, RecordQuery
from evalog.schemas.records import Record
from evalog.server.datasets.service import Datasets
from evalog.server.runs.service import Runs
from evalog.server.wiring import Service

_SAMPLED_ROWS = 200


@dataclass
class References(Service):
    _datasets: Datasets
    _runs: Runs

    def of(self, dataset: str | None, run: str | None) -> list[str]:
        columns: dict[str, set[str]] = {}
        if run:
            query = self._runs.line_query(run, (), "status = 'completed'", None)
            base = Base(self._runs.lines(query, None, 0, _SAMPLED_ROWS).lines)
            columns = {"run.outputs": base.output_columns, "data": base.data_columns}
            columns["run.inputs"] = base.input_columns - base.data_columns
        if dataset:
            info = self._datasets.find(dataset, None)
            shown = self._datasets.open(info.dataset_id).at(info.version)
            body, _ = shown.page(RecordQuery(), PageStart(), _SAMPLED_ROWS)
            columns["data"] = Data(DatasetRecords(msgspec.json.decode(body, type=list[Record]))).columns
        return [
            f"${{{source}.{name}}}" if name else f"${{{source}}}"
            for source, names in columns.items()
            for name in sorted(names, key=lambda name: (not name, "." in name, name))
        ]
