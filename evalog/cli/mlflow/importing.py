"""`evalog import-mlflow`.

Every id is taken from MLflow or derived from the content, so running the import again duplicates nothing.
"""

import json
from contextlib import suppress
from hashlib import sha256
from typing import TYPE_CHECKING

import click

from evalog.cli.common.options import option, redact_patterns
from evalog.cli.common.output import say
from evalog.cli.mlflow.source import MlflowSource
from evalog.dependencies import require_libraries
from evalog.formats.mlflow_records import from_mlflow_record
from evalog.schemas.api.datasets import DatasetInfo
from evalog.schemas.encoding.changes import to_change
from evalog.schemas.errors import AlreadyExistsError, ConflictError, InvalidInputError, NotFoundError
from evalog.schemas.limits import MAX_NAME_LENGTH
from evalog.schemas.names import to_datetime
from evalog.schemas.records import parse_record
from evalog.schemas.values import JsonObject, encode_exactly
from evalog.sdk.client import current_client
from evalog.sdk.datasets.commits import Committer
from evalog.sdk.experiments import create_experiment

if TYPE_CHECKING:
    from evalog.formats.redaction.redactor import Redactor


def _target(source: MlflowSource, dataset: JsonObject, experiments: dict[str, str]) -> DatasetInfo:
    """Finds or creates the evalog dataset that has the MLflow dataset's id.

    MLflow's names may repeat or contain '@', and evalog's may not, so the name is adjusted where necessary.
    """
    client, dataset_id = current_client(), dataset["dataset_id"]
    with suppress(NotFoundError):
        return client.get(f"/datasets/{dataset_id}", DatasetInfo)
    created = to_datetime(int(dataset["created_time"]))
    new = {
        "dataset_id": dataset_id,
        "experiments": [
            experiments[each] for each in source.experiment_ids(dataset_id) if each in experiments
        ],
        "tags": {key: str(value) for key, value in json.loads(dataset.get("tags") or "{}").items()},
        "source": f"MLflow at {source.uri}, created {created:%Y-%m-%d %H:%M:%S} UTC by {_author(dataset)}",
    }
    name, suffix = dataset["name"].replace("@", "_"), f"-{dataset_id[2:10]}"
    try:
        return client.post("/datasets", DatasetInfo, new | {"name": name[:MAX_NAME_LENGTH]})
    except AlreadyExistsError:
        return client.post(
            "/datasets", DatasetInfo, new | {"name": name[: MAX_NAME_LENGTH - len(suffix)] + suffix}
        )


def _author(item: JsonObject, field: str = "created_by") -> str:
    return str(item.get(field) or item.get("created_by") or "unknown")[:MAX_NAME_LENGTH]


def _copy(row: JsonObject, redactor: "Redactor | None") -> JsonObject:
    """Returns the edit that copies an MLflow record. Raises InvalidInputError if evalog cannot hold the record."""
    record = from_mlflow_record(row, redactor)
    # This is how MLflow shows a record that has no outputs.
    if record.get("outputs") == {}:
        del record["outputs"]
    record["source"] = record["source"] or {"human": {"user_name": _author(row)}}
    # These two calls only check the record, so that a bad one does not fail its whole page.
    encode_exactly(record, "")
    to_change(parse_record(record), "upsert")
    return record | {
        "op": "copy",
        "dataset_record_id": row["dataset_record_id"],
        "create_time": to_datetime(row["created_time"]),
        "created_by": _author(row),
        "last_update_time": to_datetime(row["last_update_time"]),
        "last_updated_by": _author(row, "last_updated_by"),
    }


def _commit(dataset_id: str, edits: list[JsonObject]) -> None:
    def send(edits: list[JsonObject]) -> None:
        commit_id = f"mlflow-{sha256(encode_exactly(edits, '')).hexdigest()}"
        Committer(current_client(), dataset_id).edit(edits, commit_id=commit_id, message="Import from MLflow")

    try:
        send(edits)
    except ConflictError:
        # Two records with different ids have the same inputs, because of redaction or because one was deleted and
        # created again in MLflow. Without their ids, they are matched by their inputs.
        send([edit | {"dataset_record_id": None} for edit in edits])


def _copy_records(source: MlflowSource, target: DatasetInfo, redactor: "Redactor | None") -> int:
    """Copies a dataset's records, and returns how many of them were left out."""
    copied = refused = 0
    for rows in source.record_pages(target.dataset_id):
        edits = []
        for row in rows:
            try:
                edits.append(_copy(row, redactor))
            except InvalidInputError as error:
                say(f"{target.name}: left out {row['dataset_record_id']}: {error}")
                refused += 1
        if edits:
            _commit(target.dataset_id, edits)
        copied += len(edits)
    say(f"{target.name}: {copied:,} records")
    return refused


def _redactor(patterns: tuple[str, ...]) -> "Redactor":
    require_libraries(
        "re2", "phonenumbers", "stdnum", "faker", "spellchecker", needed_by="redacting the imported records"
    )
    from evalog.formats.redaction.redactor import Redactor

    return Redactor(patterns)


@click.command()
@click.argument("uri")
@option("--redact/--no-redact", default=True, help="Redact the records that came from traces.")
@redact_patterns
def import_mlflow(uri: str, redact: bool, redact_patterns: tuple[str, ...]) -> None:
    """Copy experiments, datasets and records from the MLflow server at URI. It is safe to run again."""
    redactor = _redactor(redact_patterns) if redact else None
    source = MlflowSource(uri)
    experiments = source.experiment_names()
    for name in experiments.values():
        create_experiment(name)
    problems = 0
    for dataset in source.datasets():
        try:
            if (target := _target(source, dataset, experiments)).deleted:
                say(f"{target.name}: deleted in evalog, so not copied again")
            else:
                problems += _copy_records(source, target, redactor)
        except InvalidInputError as error:
            say(f"{dataset['name']}: not copied in full: {error}")
            problems += 1
    if problems:
        raise InvalidInputError(f"{problems:,} left out, as listed above; everything else was copied")
