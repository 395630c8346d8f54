"""Reading the files inside an evidence file, and collecting what is wrong with them."""

import zlib
from collections import Counter
from collections.abc import Iterator
from hashlib import file_digest
from typing import TypeVar, cast
from zipfile import BadZipFile, ZipExtFile, ZipFile

import msgspec

from evalog.schemas.errors import InvalidInputError
from evalog.schemas.evidence import EVIDENCE_FORMAT, MANIFEST, Manifest
from evalog.schemas.limits import MIB

Item = TypeVar("Item")

# Several times the largest line or record. A longer one is not read, so that a file cannot exhaust the memory.
_LONGEST_JSON = 128 * MIB
_FAULTS_NAMED = 20
_UNREADABLE = (BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError)


class UnreadableFile(Exception):
    """A file is missing or is not what its name says, so nothing that depends on it can be checked."""


class Archive:
    def __init__(self, files: ZipFile) -> None:
        self._files = files
        self.faults: list[str] = []
        self.fault_count = 0

    def fault(self, text: str) -> None:
        self.fault_count += 1
        if len(self.faults) < _FAULTS_NAMED:
            self.faults.append(text)

    def has(self, name: str) -> bool:
        return name in self._files.namelist()

    def one(self, name: str, kind: type[Item]) -> Item:
        return self._decoded(b"".join(self._texts(name, whole=True)), msgspec.json.Decoder(kind), name)

    def each(self, name: str, kind: type[Item]) -> Iterator[Item]:
        decoder = msgspec.json.Decoder(kind)
        for number, text in enumerate(self._texts(name, whole=False), 1):
            yield self._decoded(text, decoder, f"{name}, row {number},")

    def _texts(self, name: str, whole: bool) -> Iterator[bytes]:
        if not self.has(name):
            raise UnreadableFile(f"{name} is missing")
        try:
            with self._files.open(name) as file:
                while text := (file.read if whole else file.readline)(_LONGEST_JSON):
                    if len(text) == _LONGEST_JSON:
                        raise UnreadableFile(f"{name} has over {_LONGEST_JSON // MIB} MiB in one value")
                    yield text
        except _UNREADABLE as error:
            raise UnreadableFile(f"{name} is damaged: {error}") from None

    def _decoded(self, text: bytes, decoder: "msgspec.json.Decoder[Item]", where: str) -> Item:
        try:
            return decoder.decode(text)
        except (ValueError, RecursionError) as error:
            raise UnreadableFile(f"{where} is not as evalog wrote it: {error}") from None

    def check_manifest(self) -> None:
        manifest = self.one(MANIFEST, Manifest)
        if manifest.format != EVIDENCE_FORMAT:
            raise InvalidInputError(
                f"this evidence has format {manifest.format}; did a newer evalog export it?"
            )
        present = Counter(each.filename for each in self._files.infolist() if not each.is_dir())
        for name in sorted(present.keys() | manifest.files.keys()):
            if present[name] > 1:
                self.fault(f"{name} is there more than once")
            elif not present[name]:
                self.fault(f"{name} was removed")
            elif name != MANIFEST and manifest.files.get(name) != self._sha256(name):
                self.fault(f"{name} was {'altered' if name in manifest.files else 'added'}")

    def _sha256(self, name: str) -> str:
        try:
            with self._files.open(name) as file:
                return file_digest(cast(ZipExtFile, file), "sha256").hexdigest()
        except _UNREADABLE:
            return "unreadable"
