"""Schemas and hashes, which stored data depends on for ever."""

import base64
import hashlib
import io
import json
from importlib.resources import files
from pathlib import Path

import fastavro
import msgspec
import pytest
from fastavro.utils import generate_many

from evalog.projections.datasets.commits import Commits
from evalog.projections.datasets.reading.records import PageStart, RecordQuery, VersionReader
from evalog.schemas.encoding import codec
from evalog.schemas.encoding.changes import altered_field, to_change
from evalog.schemas.events.datasets import CommitPart, RecordChange, RecordsEdited
from evalog.schemas.records import RecordInput
from evalog.streams.logs.base import DATASET_EDITS, Outgoing
from evalog.streams.logs.topic import Topic
from evalog.streams.processors.datasets import DatasetProcessor

GOLDEN = json.loads((Path(__file__).parents[1] / "data" / "golden" / "dataset-edits.v1.json").read_bytes())


@pytest.mark.parametrize("schema", codec.event_schemas(), ids=lambda schema: schema.event_type.__name__)
def test_whatever_a_schema_can_hold_is_read_by_this_release(schema):
    for fields in generate_many(schema.parsed, 1):
        body = io.BytesIO()
        fastavro.schemaless_writer(body, schema.parsed, fields)
        event = codec.decode(schema.header + body.getvalue())
        assert type(event) is schema.event_type
        assert codec.decode(codec.encode(event)) == event


def test_each_events_newest_schema_has_exactly_its_fields():
    for event_type, schema in {schema.event_type: schema for schema in codec.event_schemas()}.items():
        assert {field["name"] for field in schema.parsed["fields"]} == set(event_type.__struct_fields__)


def test_changes_are_plain_avro_columns_and_ragged_ones_are_refused():
    changes = [to_change(RecordInput({"q": 1}, tags={"t": 2}), "upsert"), RecordChange("delete", "gone")]
    data = codec.encode(CommitPart(changes))
    assert codec.decode(data).changes == changes
    assert codec.decode(codec.encode(CommitPart([]))).changes == []

    schema = json.loads(files("evalog.schemas").joinpath("avro/CommitPart.v3.avsc").read_bytes())
    columns = fastavro.schemaless_reader(io.BytesIO(data[10:]), schema)["changes"]
    assert list(columns) == list(RecordChange.__struct_fields__)
    assert (columns["record_id"], columns["inputs"], columns["outputs"]) == (
        ["", "gone"],
        ['{"q":1}', ""],
        [],
    )

    ragged = io.BytesIO()
    fastavro.schemaless_writer(ragged, schema, {"changes": columns | {"record_id": ["gone"]}})
    with pytest.raises(codec.UndecodableEvent):
        codec.decode(data[:10] + ragged.getvalue())


def replayed(log, tables, values):
    topic = Topic(log, DATASET_EDITS)
    partition = topic.partition_of(GOLDEN["dataset_id"])
    log.append(DATASET_EDITS, [Outgoing(partition, GOLDEN["dataset_id"], value) for value in values])
    DatasetProcessor(tables, topic).process(log.read(DATASET_EDITS, partition, 0, 1 << 30))
    commits = Commits(tables, GOLDEN["dataset_id"], len(values))
    head = commits.head()
    records = json.loads(VersionReader(tables, head, head.version).page(RecordQuery(), PageStart(), 100)[0])
    return [[row.digest, row.chain] for row in commits.version_range(1, head.version)], records


def golden_values():
    return [base64.b64decode(value) for value in GOLDEN["messages"]]


def test_the_golden_log_gives_its_records_digests_and_chains(log, tables):
    assert replayed(log, tables, golden_values()) == (GOLDEN["versions"], GOLDEN["records"])


def test_the_golden_texts_still_hash_to_what_the_events_say():
    changes = [change for value in golden_values() for change in getattr(codec.decode(value), "changes", ())]
    assert [altered_field(change) for change in changes] == [None] * len(changes) != []


def test_blanking_every_text_changes_no_digest_or_chain(log, tables):
    def blanked(value):
        if not isinstance(event := codec.decode(value), RecordsEdited):
            return value
        blank = dict.fromkeys(("inputs", "outputs", "expectations", "tags", "source"), "")
        event.changes = [msgspec.structs.replace(change, **blank) for change in event.changes]
        return codec.encode(event)

    versions, records = replayed(log, tables, [blanked(value) for value in golden_values()])
    assert versions == GOLDEN["versions"]
    assert [record["inputs"] for record in records if record["dataset_record_id"] == "awkward"] == [{}]


def test_the_documented_recipe_gives_the_digest(ds):
    def value_hash(*items):
        return hashlib.sha256(
            json.dumps(items, sort_keys=True, separators=(",", ":"), ensure_ascii=False).encode()
        ).digest()

    ds.merge_records(
        [
            {"inputs": {"b": "é", "a": 1}, "expectations": {"x": [1.5]}, "tags": {"t": None}},
            {"inputs": {}, "outputs": "o"},
        ]
    )
    total = 0
    for record in ds:
        hashes = [value_hash("inputs", record.inputs), value_hash("outputs", record.outputs)]
        hashes += [
            value_hash(field, *pair)
            for field in ("expectations", "tags")
            for pair in getattr(record, field).items()
        ]
        total += int.from_bytes(hashlib.sha256(b"".join(sorted(hashes))).digest()[:16], "big")
    assert ds.digest == f"{total % 2**128:032x}"
