"""Queries on the `revisions` table, as it stood at a given point in the log. rows.py explains the terms."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from zlib import crc32

from evalog.projections.datasets.rows import CommitRow, Revision, unpack_ledger
from evalog.projections.storage.clickhouse import Database
from evalog.projections.storage.seen_keys import text_key
from evalog.schemas.events.datasets import RecordChange
from evalog.schemas.limits import MIB
from evalog.schemas.sequences import batches

NEWEST_OF_EACH = "ORDER BY seq, log_offset DESC, position DESC LIMIT 1 BY seq"
# Pages stop growing here, so that large records do not make large replies.
PAGE_CHARACTERS = 16 * MIB
_KEYS_PER_QUERY = 5000

# A record's seq and its size in characters.
SeqAndSize = Sequence[int]
# One record's revisions in two versions. None means that the record had not been added yet.
RevisionPair = tuple[Revision | None, Revision | None]


def fit_page(sized: Iterable[SeqAndSize]) -> list[int]:
    """Returns as many of the first seqs as fit in a page, and always at least one."""
    seqs: list[int] = []
    total = 0
    for seq, size in sized:
        total += size
        if seqs and total > PAGE_CHARACTERS:
            break
        seqs.append(seq)
    return seqs


def keys_of(changes: Sequence[RecordChange]) -> list[int]:
    """Returns the 32-bit keys (`inputs_key` and `id_key`) of the inputs and the ids that the changes name."""
    inputs_keys = [crc32(change.inputs_hash) for change in changes if change.inputs_hash]
    return inputs_keys + [text_key(change.record_id) for change in changes if change.record_id]


def live(revision: Revision | None) -> Revision | None:
    """Returns the revision, or None if it is a removal."""
    return revision if revision and revision.content_hash else None


class Revisions:
    """The revisions of one dataset that come before change number `position` of the commit at `offset`.

    The revisions of the `abandoned` commits are left out.
    """

    def __init__(
        self, database: Database, dataset_id: str, *, abandoned: list[int], offset: int, position: int = 0
    ) -> None:
        self.database = database
        self.dataset_id = dataset_id
        self.parameters = {"dataset": dataset_id}
        self.where = f"dataset_id = {{dataset:String}} AND log_offset <= {offset}"
        self.where += f" AND (log_offset < {offset} OR position < {position})"
        if abandoned:
            self.where += f" AND log_offset NOT IN ({', '.join(map(str, abandoned))})"

    @classmethod
    def at_head(cls, database: Database, head: CommitRow) -> "Revisions":
        return cls(
            database, head.dataset_id, abandoned=head.read_state().abandoned, offset=head.log_offset + 1
        )

    def _select(self, condition: str, order: str, **parameters: object) -> list[Revision]:
        rest = f"FROM revisions PREWHERE {self.where} AND {condition} {order}"
        return self.database.select(Revision, rest, {**self.parameters, **parameters})

    def _seqs_with_keys(
        self, keys: list[int], columns: Iterable[str] = ("inputs_key", "id_key")
    ) -> list[int]:
        tests = " OR ".join(f"{column} IN {{keys:Array(UInt32)}}" for column in columns)
        sql = f"SELECT DISTINCT seq FROM revisions PREWHERE {tests} WHERE dataset_id = {{dataset:String}}"
        return [seq for (seq,) in self.database.query(sql, {**self.parameters, "keys": keys})]

    def newest(self, seqs: Collection[int], version: int | None = None) -> dict[int, Revision]:
        """The last revision of each record, up to `version` if one is given. It may be a removal."""
        return self._last_of_each(seqs, "1" if version is None else f"version <= {version}")

    def last_live(self, seqs: Collection[int]) -> dict[int, Revision]:
        """The last revision of each record that is not a removal."""
        return self._last_of_each(seqs, "content_hash != ''")

    def _last_of_each(self, seqs: Collection[int], condition: str) -> dict[int, Revision]:
        condition = f"seq IN {{seqs:Array(UInt64)}} AND {condition}"
        return {
            row.seq: row
            for some in batches(sorted(seqs), _KEYS_PER_QUERY)
            for row in self._select(condition, NEWEST_OF_EACH, seqs=some)
        }

    def matching(self, changes: Sequence[RecordChange]) -> "RecordIndex":
        """Loads every record that the changes could touch or collide with, and possibly a few others."""
        seqs = {
            seq for keys in batches(keys_of(changes), _KEYS_PER_QUERY) for seq in self._seqs_with_keys(keys)
        }
        return RecordIndex(self.newest(seqs).values())

    def of_record(self, record_id: str) -> list[Revision]:
        """The record's last revision in each version that touched it, oldest first."""
        seqs = self._seqs_with_keys([text_key(record_id)], ["id_key"])
        order = "ORDER BY version, position DESC LIMIT 1 BY version"
        return self._select(
            "seq IN {seqs:Array(UInt64)} AND record_id = {id:String}", order, seqs=seqs, id=record_id
        )

    def touched_between(
        self, old: int, new: int, start: int, limit: int
    ) -> tuple[list[RevisionPair], int | None]:
        """Returns a page of the records that differ between two versions, and the next page's `start`."""
        low, high = sorted((old, new))
        sized = self.database.query(
            f"SELECT seq, size FROM revisions WHERE {self.where} AND version > {low} AND version <= {high} "
            f"AND seq >= {start} ORDER BY seq LIMIT {limit + 1}",
            self.parameters,
        )
        seqs = fit_page(sized[:limit])
        before, after = self.newest(set(seqs), old), self.newest(set(seqs), new)
        pairs = [(before.get(seq), after.get(seq)) for seq in dict.fromkeys(seqs)]
        differing = [pair for pair in pairs if _content(pair[0]) != _content(pair[1])]
        return differing, seqs[-1] + 1 if len(seqs) < len(sized) else None

    def differences(self, old: int, new: int) -> Iterator[list[RevisionPair]]:
        start: int | None = 0
        while start is not None:
            pairs, start = self.touched_between(old, new, start, 2000)
            yield pairs


def _content(revision: Revision | None) -> bytes:
    return revision.content_hash if revision else b""


class RecordIndex:
    """The newest revisions of some records, which can be looked up by id or by the hash of their inputs."""

    def __init__(self, revisions: Iterable[Revision] = ()) -> None:
        self.by_id: dict[str, Revision] = {}
        self.by_inputs: dict[bytes, Revision] = {}
        # The hashes of all inputs that these records have or once had, including records that were removed.
        self.ever_held: set[bytes] = set()
        # Records that were given inputs which another record still has, by inputs hash and then by id. This is
        # allowed for a moment, such as half-way through swapping the inputs of two records.
        self.contenders: dict[bytes, dict[str, Revision]] = {}
        for revision in revisions:
            ledger = unpack_ledger(revision.ledger)
            self.ever_held.update(ledger.former_inputs)
            self.put(revision, ledger.inputs_hash, b"")

    def find(self, change: RecordChange) -> Revision | None:
        return (
            self.by_id.get(change.record_id) if change.record_id else self.by_inputs.get(change.inputs_hash)
        )

    def put(self, revision: Revision, inputs_hash: bytes, held_before: bytes) -> None:
        """Stores a record's newest revision. `held_before` is the inputs hash that it had until now, if any."""
        self.by_id[revision.record_id] = revision
        self.ever_held.add(inputs_hash)
        if held_before:
            self._release(held_before, revision.record_id)
        if revision.content_hash and self.by_inputs.setdefault(inputs_hash, revision) is not revision:
            self.contenders.setdefault(inputs_hash, {})[revision.record_id] = revision

    def _release(self, inputs_hash: bytes, record_id: str) -> None:
        """Notes that a record no longer has these inputs. If another record is waiting for them, it gets them."""
        waiting = self.contenders.get(inputs_hash, {})
        if not waiting.pop(record_id, None):
            del self.by_inputs[inputs_hash]
            if waiting:
                self.by_inputs[inputs_hash] = waiting.pop(next(iter(waiting)))
