"""A file as the edits of one commit, for the SDK and for uploads alike."""

from collections.abc import Iterator

from evalog.formats.files.names import RECORD_ID
from evalog.formats.files.reading import RecordFile
from evalog.schemas.errors import EvalogError
from evalog.schemas.values import JsonObject


class FileEdits:
    """A sheet exported from the same dataset replaces its records, guarded by `base_version`. Other files merge."""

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
                # A row that was added to the sheet must not wipe a record that has its inputs.
                yield {key: value for key, value in record.items() if value is not None}
            else:
                yield record

    def located(self, error: EvalogError) -> EvalogError:
        """Names the lines of the file that a commit's error is about."""
        details = error.details
        if "index" not in details:
            return error
        indexes = [conflict["index"] for conflict in details.get("conflicts", [details])]
        places = "; ".join(self._file.locate(index, details.get("field")) for index in indexes)
        return type(error)(f"{places}: {details.get('cause', error)}", **details)
