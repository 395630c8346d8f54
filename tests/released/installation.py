"""The installations in `tests/data/released`: unpacking one, and reading its log with no help from evalog."""

import io
import json
import lzma
import shutil
import sqlite3
import tarfile
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import NamedTuple

import fastavro
from fastavro.schema import fingerprint, to_parsing_canonical_form

ROOT = Path(__file__).parents[2]
FORMAT_1 = ROOT / "tests" / "data" / "released" / "format-1"
KEY_FILES = ("secret-key", "owner-token")
# An event starts with two marker bytes and the eight bytes of its schema's fingerprint.
HEADER_BYTES = 10


def unpack(data_dir, release=FORMAT_1, *, tables=True):
    """Fills a data directory as the release left it. Without `tables`, it gets only the log and the keys."""
    data_dir.mkdir(parents=True, exist_ok=True)
    (data_dir / "log.sqlite").write_bytes(lzma.decompress((release / "log.sqlite.xz").read_bytes()))
    for name in KEY_FILES:
        shutil.copy(release / name, data_dir)
    if tables:
        with tarfile.open(release / "tables.tar.xz") as archive:
            archive.extractall(data_dir, filter="data")
    return data_dir


class StoredEvent(NamedTuple):
    topic: str
    type: str
    fields: dict


@cache
def _schemas_by_header():
    schemas = {}
    for path in (ROOT / "schemas" / "avro").glob("*.avsc"):
        schema = json.loads(path.read_bytes())
        digest = fingerprint(to_parsing_canonical_form(schema), "CRC-64-AVRO")
        schemas[b"\xc3\x01" + bytes.fromhex(digest)] = fastavro.parse_schema(schema)
    return schemas


def decode(topic, data):
    schema = _schemas_by_header()[data[:HEADER_BYTES]]
    fields = fastavro.schemaless_reader(io.BytesIO(data[HEADER_BYTES:]), schema)
    return StoredEvent(topic, schema["name"].rpartition(".")[2], fields)


def stored_events(data_dir):
    """Lists the events of an embedded log. Each Assembly is followed by the event that it stands for."""
    with closing(sqlite3.connect(f"{(data_dir / 'log.sqlite').as_uri()}?mode=ro", uri=True)) as log:
        rows = log.execute("SELECT topic, partition, offset, value FROM messages ORDER BY 1, 2, 3").fetchall()
    events, fragments = [], {}
    for topic, partition, offset, value in rows:
        events.append(event := decode(topic, value))
        if event.type == "Fragment":
            fragments[topic, partition, offset] = event.fields["data"]
        elif event.type == "Assembly":
            slices = (fragments[topic, partition, each["offset"]] for each in event.fields["fragments"])
            events.append(decode(topic, b"".join(slices)))
    return events
