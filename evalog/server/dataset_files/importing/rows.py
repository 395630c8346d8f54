"""An import's rows between being checked and being committed."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from hashlib import sha256
from tempfile import SpooledTemporaryFile

import msgspec

from evalog.formats.repeated_rows import GivenRows
from evalog.schemas.api.datasets import Edit
from evalog.schemas.events.datasets import RecordChange
from evalog.schemas.hashes import NO_OUTPUTS
from evalog.schemas.limits import MIB
from evalog.schemas.sequences import sized_batches
from evalog.server.datasets.dataset_log import in_parts

# Checks some edits, the first of which has this index, and turns each into a change.
Prepare = Callable[[list[Edit], int], Iterable[RecordChange]]

_IN_MEMORY_BYTES = 2 * MIB
_MOST_AT_ONCE = 100_000

_encode = msgspec.json.Encoder().encode
_pack = msgspec.msgpack.Encoder().encode
_unpack = msgspec.msgpack.Decoder(list[RecordChange]).decode


class CheckedRows(ExitStack):
    """The rows as they were `given`, and as the parts of a commit. Both are in files that have no names.

    `require_caller` is called for each part that is written or read, so that all work on the rows stops soon after
    the caller has gone.
    """

    def __init__(self, require_caller: Callable[[], None]) -> None:
        super().__init__()
        self._require_caller = require_caller
        self.given = self.enter_context(GivenRows())
        self._file = self.enter_context(SpooledTemporaryFile(_IN_MEMORY_BYTES))  # noqa: SIM115
        # Where each part starts in the file, and where the last one ends.
        self._starts = [0]
        # The indexes of the rows of each part.
        self.spans: list[range] = []
        self.content_hash = sha256()
        # False if the rows can only add and overwrite values.
        self.may_remove = False

    def fill(self, edits: Iterable[Edit], prepare: Prepare, bytes_at_once: int) -> None:
        done = 0
        for part in in_parts(self._prepared(edits, prepare, bytes_at_once)):
            self._require_caller()
            self._starts.append(self._starts[-1] + self._file.write(_pack(part)))
            self.spans.append(range(done, done := done + len(part)))
            self.may_remove = self.may_remove or any(map(_may_remove, part))

    def _prepared(self, edits: Iterable[Edit], prepare: Prepare, size: int) -> Iterator[RecordChange]:
        encoded = ((edit, _encode(edit)) for edit in edits)
        for batch in sized_batches(encoded, lambda pair: len(pair[1]), size, _MOST_AT_ONCE):
            some, texts = [edit for edit, _ in batch], [text for _, text in batch]
            yield from prepare(some, len(self.given))
            self.given.add(some, texts)
            self.content_hash.update(b"".join(texts))

    def go_on_without_caller(self) -> None:
        self._require_caller = lambda: None

    def part(self, number: int) -> list[RecordChange]:
        self._require_caller()
        self._file.seek(start := self._starts[number])
        return _unpack(self._file.read(self._starts[number + 1] - start))


def _may_remove(change: RecordChange) -> bool:
    return bool(
        change.record_id
        or change.outputs_hash == NO_OUTPUTS
        or b"" in change.expectation_hashes.values()
        or b"" in change.tag_hashes.values()
    )
