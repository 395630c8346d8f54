"""The files inside an evidence file, format 1. An exported file must verify in every later release."""

from typing import Any

import msgspec

from evalog.schemas.chains import ChainLink
from evalog.schemas.hashes import content_hash, hash_of, key_hashes
from evalog.schemas.lines import LineStatus
from evalog.schemas.values import JsonObject

EVIDENCE_FORMAT = 1
MANIFEST, GATE, PAGE = "manifest.json", "gate.json", "index.html"
# Each run has a folder with these files. The last two are there only if it read a known version of a dataset.
RUN, LINES, RECORDS, CHAIN = "run.json", "lines.jsonl", "records.jsonl", "chain.jsonl"
# The run that a folder's run evaluated is in a folder with this name inside it.
BASE = "base"
RUN_FOLDER, BASELINE_FOLDER = "run", "baseline"


class Manifest(msgspec.Struct, forbid_unknown_fields=True):
    format: int
    # The SHA-256 of every other file, by its name.
    files: dict[str, str]


class GateFile(msgspec.Struct, kw_only=True):
    """What the gate was asked as the evidence was exported, and what it answered."""

    time: str
    exported_by: str
    request: JsonObject
    passed: bool
    reasons: list[str]
    notes: list[str]
    run_seal: str | None
    baseline_seal: str | None


class RunFile(msgspec.Struct, kw_only=True):
    """`facts` is SealedRunV1 as the seal's recipe has it. The fields after it are not sealed."""

    seal: str | None
    facts: JsonObject
    no_seal_because: str | None
    error: str | None
    tags: dict[str, str]
    log: list[Any]
    # The part of the version's digest that comes from the records that the run did not use.
    digest_of_unused: str | None


class LineText(msgspec.Struct, gc=False):
    """The JSON of a line, byte for byte as it was hashed."""

    inputs: msgspec.Raw
    outputs: msgspec.Raw
    details: msgspec.Raw
    error: str


class EvidenceLine(msgspec.Struct, kw_only=True, gc=False):
    number: int
    status: LineStatus
    record_id: str
    trace_id: str
    case_hash: str
    cluster: str
    duration_ms: float
    scores: dict[str, float]
    content_hash: str
    # Names a line that was altered. The seal proves these hashes.
    line_hash: str
    # None if it has been erased.
    content: LineText | None


class RecordText(msgspec.Struct, kw_only=True, gc=False):
    inputs: JsonObject
    expectations: JsonObject
    outputs: Any
    tags: JsonObject
    # It is no part of the content, so no hash of the dataset covers it.
    source: JsonObject

    def hash(self) -> str:
        whole = hash_of("inputs", self.inputs), hash_of("outputs", self.outputs)
        keyed = (key_hashes(field, getattr(self, field)).values() for field in ("expectations", "tags"))
        return content_hash([*whole, *(each for hashes in keyed for each in hashes)]).hex()


class EvidenceRecord(msgspec.Struct, kw_only=True, gc=False):
    dataset_record_id: str
    content_hash: str
    # None if it has been erased.
    content: RecordText | None


class EvidenceVersion(msgspec.Struct, kw_only=True):
    link: ChainLink
    # Empty if it has been erased.
    message: str
    chain: str
