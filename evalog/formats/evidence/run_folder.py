"""Checking one run of an evidence file: its seal, and then the dataset that the seal names."""

from collections.abc import Iterator
from typing import Any

import msgspec

from evalog.formats.evidence.archive import Archive, UnreadableFile
from evalog.schemas import evidence
from evalog.schemas.events.runs import EncodedLine, LineContent
from evalog.schemas.hashes import digest_term, first_chain, format_digest, hash_of
from evalog.schemas.seals import line_content_hash, line_hash, seal_of
from evalog.schemas.settings.runs import DatasetUseV1, SealedRunV1
from evalog.schemas.values import JsonObject


class CheckedRun(msgspec.Struct, kw_only=True):
    """A run in an evidence file. `folder` is "run" or "baseline", with "/base" for each run that it evaluated."""

    folder: str
    run_id: str
    name: str
    seal: str | None
    no_seal_because: str | None
    dataset: str | None = None
    chain: str | None = None
    lines: int = 0
    records: int = 0
    # Their text is not in the file. Their hashes, and a line's scores, are checked all the same.
    erased_lines: int = 0
    erased_records: int = 0


class _Details(msgspec.Struct):
    data: JsonObject = {}


def _case_of(inputs: Any, expectations: Any) -> bytes:
    known = {key: value for key, value in expectations.items() if value is not None} if expectations else {}
    return hash_of(inputs, known)[:12]


class RunFolder:
    def __init__(self, archive: Archive, folder: str) -> None:
        self._archive, self._folder = archive, folder
        self._file = archive.one(f"{folder}/{evidence.RUN}", evidence.RunFile)
        try:
            self.facts = msgspec.convert(self._file.facts, SealedRunV1)
        except msgspec.ValidationError as error:
            raise UnreadableFile(f"{folder}/{evidence.RUN} is not as evalog wrote it: {error}") from None
        self.result = CheckedRun(
            folder=folder,
            run_id=self.facts.run_id,
            name=self.facts.setup.name,
            seal=self._file.seal,
            no_seal_because=self._file.no_seal_because,
        )
        # For each record that a line names, a hash of what the line was given. It is empty if the line does not say.
        self._given: dict[str, bytes] = {}

    def _fault(self, name: str, text: str) -> None:
        self._archive.fault(f"{self._folder}/{name}: {text}")

    def check(self) -> None:
        seal = seal_of(self._file.facts, self._line_hashes())
        counts = self.facts.counts
        if self.result.lines != (total := counts.completed + counts.failed + counts.skipped):
            self._fault(evidence.LINES, f"it has {self.result.lines} lines, and the run had {total}")
        elif self._file.seal not in (None, seal):
            self._fault(
                evidence.RUN, "the run's metrics, provenance or other facts, or a line, do not match its seal"
            )
        if (use := self.facts.setup.dataset) and use.version is not None:
            self.result.dataset = f"{use.name}@{use.version}"
            self._check_records(use)
            self._check_chain(use)

    def _line_hashes(self) -> Iterator[bytes]:
        for line in self._archive.each(f"{self._folder}/{evidence.LINES}", evidence.EvidenceLine):
            self.result.lines += 1
            self._check_text(line)
            try:
                stated, content_hash = bytes.fromhex(line.line_hash), bytes.fromhex(line.content_hash)
            except ValueError:
                stated = content_hash = b""
            encoded = EncodedLine(
                number=line.number,
                status=line.status,
                record_id=line.record_id,
                trace_id=line.trace_id,
                case_hash=line.case_hash,
                duration_ms=line.duration_ms,
                scores=line.scores,
                content=None,
                content_hash=content_hash,
                cluster=line.cluster,
            )
            if line_hash(encoded) != stated:
                self._fault(evidence.LINES, f"the scores or the status of line {line.number} were altered")
            yield stated

    def _check_text(self, line: evidence.EvidenceLine) -> None:
        given = b""
        if (text := line.content) is None:
            self.result.erased_lines += 1
        else:
            inputs, outputs, details = (
                bytes(each).decode() for each in (text.inputs, text.outputs, text.details)
            )
            content = LineContent(inputs=inputs, outputs=outputs, error=text.error, details=details)
            # The lines of a run from release 0.1.0 have no hash.
            if (line.content_hash or self._file.seal) and line_content_hash(
                content
            ).hex() != line.content_hash:
                self._fault(evidence.LINES, f"the text of line {line.number} was altered")
            elif line.record_id and "inputs" in (data := msgspec.json.decode(details, type=_Details).data):
                given = _case_of(data["inputs"], data.get("expectations"))
        if line.record_id:
            self._given[line.record_id] = given or self._given.get(line.record_id, b"")

    def _check_records(self, use: DatasetUseV1) -> None:
        """The digest shows an edit. A forger could make up for one in it, but not in the sealed lines."""
        # MLflow's client tells what a line was given only through its trace.
        lines_hold_records = use.verified and self.facts.origin != "mlflow"
        total = int(self._file.digest_of_unused or "0", 16)
        for record in self._archive.each(f"{self._folder}/{evidence.RECORDS}", evidence.EvidenceRecord):
            self.result.records += 1
            self.result.erased_records += record.content is None
            name, given = (
                f"the record {record.dataset_record_id}",
                self._given.pop(record.dataset_record_id, None),
            )
            total += digest_term(bytes.fromhex(record.content_hash))
            if given is None:
                self._fault(evidence.RECORDS, f"no line used {name}")
            elif (text := record.content) and text.hash() != record.content_hash:
                self._fault(evidence.RECORDS, f"{name} was altered")
            elif text and given and lines_hold_records and given != _case_of(text.inputs, text.expectations):
                self._fault(evidence.RECORDS, f"{name} is not what its line was given")
        for record_id in self._given if lines_hold_records else ():
            self._fault(evidence.RECORDS, f"a line used the record {record_id}, which is not there")
        if format_digest(total) != use.digest:
            self._fault(evidence.RECORDS, f"the records do not add up to the digest of {self.result.dataset}")

    def _check_chain(self, use: DatasetUseV1) -> None:
        chain, digest = first_chain(use.dataset_id), format_digest(0)
        for each in self._archive.each(f"{self._folder}/{evidence.CHAIN}", evidence.EvidenceVersion):
            message_fits = (
                not each.message or hash_of("message", each.message).hex() == each.link.message_hash
            )
            if each.link.after(chain) != each.chain or not message_fits:
                self._fault(
                    evidence.CHAIN, f"version {each.link.version} was altered, or the one before was removed"
                )
            chain, digest = each.chain, each.link.digest
        state = self.facts.setup.dataset_state
        if digest != use.digest or (state and chain != state.chain):
            self._fault(
                evidence.CHAIN, f"the history does not lead to {self.result.dataset} as the run read it"
            )
        self.result.chain = chain
