"""Creating, finding and changing datasets."""

import uuid
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack
from urllib.parse import quote

from msgspec import UNSET

from evalog.schemas.api.adding_traces import TraceAddition
from evalog.schemas.api.datasets import DatasetInfo, Version
from evalog.schemas.api.importing import Creation, ImportPreview
from evalog.schemas.api.splits import BY_CONVERSATION
from evalog.schemas.errors import InvalidInputError, NotFoundError
from evalog.schemas.sequences import listed
from evalog.schemas.values import JsonObject
from evalog.sdk.client import current_client, moment_text
from evalog.sdk.datasets.adding_traces import ChosenTraces, TraceOptions, VersionFromTraces, traces_request
from evalog.sdk.datasets.commits import Committer, EditOptions, WriteOptions
from evalog.sdk.datasets.importing import FileImport, ImportedVersion, ImportOptions
from evalog.sdk.datasets.merging import VersionFromRows, merge_rows
from evalog.sdk.datasets.reader import DatasetReader
from evalog.sdk.datasets.splits import VersionWithSplits, with_splits

if TYPE_CHECKING:
    from evalog.formats.files import RecordFile


class AddTracesOptions(TraceOptions, WriteOptions, total=False):
    """The options of `add_traces`."""


def _tag_texts(tags: Mapping[str, Any] | None) -> dict[str, str | None]:
    return {key: None if value is None else str(value) for key, value in (tags or {}).items()}


class Dataset(DatasetReader):
    """A handle for reading and changing a dataset.

    Each write of records is one atomic commit, and returns the Version that it made. A write that changes nothing
    returns the current Version, with counts of zero.
    """

    def _require_unpinned(self) -> None:
        if self.pinned:
            raise InvalidInputError(
                f"{self.name}@{self.version} is read-only; get the dataset without a version to change it"
            )

    @property
    def _committer(self) -> Committer:
        self._require_unpinned()
        return Committer(self._client, self.dataset_id)

    def merge_records(self, records: Any, **options: Unpack[EditOptions]) -> VersionFromRows:
        """Adds records, or merges them into the records that they match.

        It takes dicts, Records, Traces, a DataFrame or an Arrow table. A record is matched by its id if it has one,
        and otherwise by its inputs. Rows that are for one record are applied in order; the result counts them, and a
        warning names those that overwrite an earlier row's value.
        """
        return merge_rows(self._committer, records, options)

    def update_record(
        self,
        record_id: str,
        *,
        inputs: JsonObject | None = None,
        expectations: JsonObject | None = None,
        outputs: Any = UNSET,
        tags: JsonObject | None = None,
        source: JsonObject | None = None,
        **options: Unpack[EditOptions],
    ) -> Version:
        """Replaces the given fields of a record.

        `source` says where this change came from, for the history. The record itself keeps its original source.
        """
        fields = {"inputs": inputs, "expectations": expectations, "tags": tags, "source": source}
        edit = {"op": "update", "dataset_record_id": record_id, **fields}
        return self._committer.edit([edit if outputs is UNSET else edit | {"outputs": outputs}], **options)

    def patch_records(
        self,
        record_ids: str | Iterable[str],
        *,
        expectations: JsonObject | None = None,
        tags: JsonObject | None = None,
        remove: str | Sequence[str] = (),
        **options: Unpack[EditOptions],
    ) -> Version:
        """Sets single keys of the records' expectations and tags, and leaves the other keys alone.

        `remove` names keys to remove, such as "tags.team".
        """
        edit = {"op": "patch", "expectations": expectations, "tags": tags, "remove": listed(remove)}
        return self._committer.edit(
            (edit | {"dataset_record_id": each} for each in listed(record_ids)), **options
        )

    def delete_records(self, record_ids: str | Iterable[str], **options: Unpack[EditOptions]) -> Version:
        """Deletes records. Earlier versions still have them."""
        return self._committer.edit(
            ({"op": "delete", "dataset_record_id": each} for each in listed(record_ids)), **options
        )

    def add_traces(self, traces: ChosenTraces, **options: Unpack[AddTracesOptions]) -> VersionFromTraces:
        """Adds redacted records made from traces or trace ids.

        A trace that clashes or makes no record is logged and listed in `left_out`, and the others are added. It is an
        error if none of them makes a record.
        """
        return self._committer.add_traces(traces_request(traces, options))

    def preview_traces(self, traces: ChosenTraces, **options: Unpack[TraceOptions]) -> list[TraceAddition]:
        """Returns what `add_traces` would do with each trace, and the record that it would make. Nothing is stored."""
        path = f"/datasets/{self.dataset_id}/traces/preview"
        return self._client.post(path, list[TraceAddition], traces_request(traces, options))

    def import_file(
        self, file: "str | Path | RecordFile", **options: Unpack[ImportOptions]
    ) -> ImportedVersion:
        """Merges the records of a file, as one version.

        A sheet that was exported from this dataset is merged with what has changed since, and can be imported again
        after further edits. A column that the file lacks changes nothing.
        `inputs`, `expectations`, `outputs` and `tags` name the columns for each field, and `mapping` places single
        columns. Rows that are for one record and disagree refuse the import, unless `on_disagreement` is "first" or
        "last".
        """
        self._require_unpinned()
        return FileImport(self._client, self.dataset_id, file, **options).run()

    def preview_import(
        self, file: "str | Path | RecordFile", **options: Unpack[ImportOptions]
    ) -> ImportPreview:
        """Returns what `import_file` would do with the same arguments. Nothing is stored."""
        self._require_unpinned()
        return FileImport(self._client, self.dataset_id, file, **options).preview()

    def assign_splits(
        self,
        shares: Mapping[str, float],
        *,
        group_by: str = BY_CONVERSATION,
        message: str | None = None,
        expected_version: int | None = None,
        commit_id: str | None = None,
    ) -> VersionWithSplits:
        """Sets `tags.split` on each record that has none, with shares such as {"train": 0.8, "test": 0.2}.

        The records of one conversation, or with one value of `group_by`, get one split. Each is drawn on its own, so
        the shares hold only roughly. The result's `splits` has the real counts.
        """
        options = {"message": message, "expected_version": expected_version, "commit_id": commit_id}
        version = self._committer.send("POST", "splits", shares=dict(shares), group_by=group_by, **options)
        return with_splits(version, self.at(version.number).splits(group_by=group_by), shares)

    def restore(self, version: int | str, **options: Unpack[WriteOptions]) -> Version:
        """Makes a new version with the records of an earlier one."""
        return self._committer.send("POST", "restore", version=version, **options)

    def set_label(self, label: str, version: int | str | None = None, *, message: str | None = None) -> None:
        """Points a label at a version. The default is the version that this handle is at."""
        target = self.version if version is None else version
        Committer(self._client, self.dataset_id).send(
            "POST", "labels", label=label, version=target, message=message
        )

    def delete_label(self, label: str, *, message: str | None = None) -> None:
        """Removes a label. The version that it pointed to is kept."""
        Committer(self._client, self.dataset_id).send(
            "POST", "labels", label=label, version=None, message=message
        )

    def set_json_schemas(
        self, *, inputs: JsonObject | None = None, expectations: JsonObject | None = None
    ) -> None:
        """Replaces both of the JSON Schemas that records must fit.

        A schema that is left out is removed. The current records must already fit the new schemas.
        """
        self._committer.send(
            "PUT", "json-schemas", json_schemas={"inputs": inputs, "expectations": expectations}
        )

    def _update(self, **update: Any) -> None:
        self._client.call("PATCH", self._path, DatasetInfo, update)

    def set_description(self, description: str) -> None:
        """Replaces the dataset's description."""
        self._update(description=description)

    def set_tags(self, tags: Mapping[str, Any]) -> None:
        """Sets tags on the dataset itself. Values are stored as text, and a value of None removes the tag."""
        self._update(tags=_tag_texts(tags))

    def delete_tag(self, key: str) -> None:
        """Removes a tag from the dataset itself."""
        self._update(tags={key: None})

    def link_experiments(self, experiments: str | Iterable[str]) -> None:
        """Links the dataset to experiments, which must exist."""
        self._update(link_experiments=listed(experiments))

    def unlink_experiments(self, experiments: str | Iterable[str]) -> None:
        """Removes the dataset's links to experiments."""
        self._update(unlink_experiments=listed(experiments))


def create_dataset(
    name: str,
    experiment: str | Iterable[str] | None = None,
    tags: Mapping[str, Any] | None = None,
    *,
    description: str = "",
    source: str = "",
    inputs_schema: JsonObject | None = None,
    expectations_schema: JsonObject | None = None,
) -> Dataset:
    """Creates an empty dataset, and any of its experiments that do not exist yet.

    `source` says how the dataset was made. The two schemas are JSON Schemas that its records must fit.
    """
    client = current_client()
    new = {
        "name": name,
        "dataset_id": f"d-{uuid.uuid4().hex}",
        "experiments": listed(experiment),
        "tags": _tag_texts(tags),
    }
    schemas = {"inputs": inputs_schema, "expectations": expectations_schema}
    about = {"description": description, "source": source, "json_schemas": schemas}
    return Dataset(client, client.post("/datasets", DatasetInfo, new | about), pinned=False)


def import_dataset(
    name: str,
    file: "str | Path | RecordFile",
    experiment: str | Iterable[str] | None = None,
    **options: Unpack[ImportOptions],
) -> ImportedVersion:
    """Like `Dataset.import_file`, but it creates the dataset, in `experiment`, if there is none of this name.

    An import that fails or is interrupted creates nothing.
    """
    return _import_by_name(name, file, experiment, options).run()


def preview_import(
    name: str,
    file: "str | Path | RecordFile",
    experiment: str | Iterable[str] | None = None,
    **options: Unpack[ImportOptions],
) -> ImportPreview:
    """Returns what `import_dataset` would do with the same arguments. Nothing is stored."""
    return _import_by_name(name, file, experiment, options).preview()


def _import_by_name(
    name: str, file: "str | Path | RecordFile", experiment: str | Iterable[str] | None, options: ImportOptions
) -> FileImport:
    try:
        dataset = get_dataset(name)
    except NotFoundError:
        creation = Creation(name, listed(experiment))
        return FileImport(current_client(), f"d-{uuid.uuid4().hex}", file, creation, **options)
    dataset._require_unpinned()
    return FileImport(current_client(), dataset.dataset_id, file, **options)


def get_dataset(
    name: str, version: int | str | None = None, *, as_of: datetime | str | None = None
) -> Dataset:
    """Returns the dataset with this name or id.

    Given a version, a label, a time or a name like NAME@VERSION, the handle is pinned to that version and is
    read-only.
    """
    client = current_client()
    info = client.get("/datasets/find", DatasetInfo, name=name, version=version, as_of=moment_text(as_of))
    return Dataset(client, info, pinned="@" in name or version is not None or as_of is not None)


def describe_datasets(
    name: str | None = None,
    tags: Mapping[str, Any] | None = None,
    *,
    experiment: str | None = None,
    namespace: str | None = None,
    deleted: bool = False,
) -> list[DatasetInfo]:
    """Searches like `search_datasets`, but returns each dataset's facts rather than a handle."""
    wanted = [quote(key) + ("" if value is None else f"={value}") for key, value in (tags or {}).items()]
    query = {
        "name": name,
        "tag": wanted,
        "experiment": experiment,
        "namespace": namespace,
        "deleted": deleted,
    }
    return current_client().call("GET", "/datasets", list[DatasetInfo], query=query)


def search_datasets(
    name: str | None = None, tags: Mapping[str, Any] | None = None, **where: Any
) -> list[Dataset]:
    """Returns the datasets whose names contain `name` and that have the tags, last updated first.

    `where` takes `experiment`, `namespace` and `deleted`.
    """
    return [Dataset(current_client(), info, pinned=False) for info in describe_datasets(name, tags, **where)]


def delete_dataset(name: str) -> None:
    """Deletes a dataset and frees its name.

    Its history can still be read by its id, and `undelete_dataset` brings it back.
    """
    dataset = get_dataset(name)
    if dataset.pinned:
        raise InvalidInputError(f"a version cannot be deleted, only a whole dataset: {name!r}")
    current_client().call("DELETE", f"/datasets/{dataset.dataset_id}", DatasetInfo)


def undelete_dataset(name: str, *, new_name: str | None = None) -> Dataset:
    """Brings back a deleted dataset, by its id or name.

    A name means the dataset that was most recently deleted under it. Give `new_name` if the old name has been taken
    since.
    """
    found = [info for info in describe_datasets(deleted=True) if name in (info.dataset_id, info.name)]
    if not found:
        raise NotFoundError(f"there is no deleted dataset {name!r}")
    client = current_client()
    return Dataset(
        client,
        client.post(f"/datasets/{found[0].dataset_id}/undelete", DatasetInfo, {"name": new_name}),
        pinned=False,
    )
