"""Turns a file into the edits of one commit. The SDK and the server's uploads both use it."""

from collections.abc import Iterator

from evalog.formats.files.columns.names import RECORD_ID
from evalog.formats.files.reading import RecordFile
from evalog.schemas.errors import EvalogError
from evalog.schemas.values import JsonObject


class FileEdits:
    """The edits that import a file into a dataset.

    If the file is a sheet that was exported from the same dataset, its rows replace their records, and
    `base_version` is the exported version, so that changes made since then conflict. Any other file is
    merged.
    """

    def __init__(self, file: RecordFile, dataset_id: str) -> None:
        self._file = file
        origin = file.origin
        self.base_version = origin.version if origin and origin.dataset_id == dataset_id else None

    def __iter__(self) -> Iterator[JsonObject]:
        op = "merge" if self.base_version is None else "put"
        for record in self._file:
            if RECORD_ID in record:
                yield record | {"op": op}
            elif self._file.origin:
                # This row was added to an exported sheet. Its empty cells must not clear an existing record with
                # the same inputs.
                yield {key: value for key, value in record.items() if value is not None}
            else:
                yield record

    def located(self, error: EvalogError) -> EvalogError:
        """Returns a commit's error with the lines of the file that it is about added to its message."""
        details = error.details
        if "index" not in details:
            return error
        indexes = [conflict["index"] for conflict in details.get("conflicts", [details])]
        places = "; ".join(self._file.locate(index, details.get("field")) for index in indexes)
        return type(error)(f"{places}: {details.get('cause', error)}", **details)
