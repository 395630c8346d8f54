"""What a commit does to records, field by field, from their revisions before and after it."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from evalog.projections.datasets.revisions import RevisionPair, live
from evalog.projections.datasets.rows import Revision, unpack_ledger
from evalog.schemas.api.datasets import ChangeKind
from evalog.schemas.api.importing import FieldChange, Row, RowChange, brief
from evalog.schemas.hashes import NO_OUTPUTS, key_hashes
from evalog.schemas.records import flatten
from evalog.schemas.values import loads

_EXAMPLES_OF_A_KIND = 5
_FIELDS_IN_AN_EXAMPLE = 10
_FIELDS_COUNTED = 200
# Fields past that number are counted together, under this name.
_OTHER_FIELDS = "other fields"


class Effects:
    """`added`, `changed` and `removed` count, for each field, the updated records to which that happens."""

    def __init__(self, differences: Iterable[list[RevisionPair]]) -> None:
        self.added, self.changed, self.removed = Counter[str](), Counter[str](), Counter[str]()
        # Updates that remove a field are a kind of their own, so that other updates cannot crowd them out.
        self._examples = defaultdict[tuple[ChangeKind, bool], list[RowChange]](list)
        for pairs in differences:
            for before, after in pairs:
                assert after is not None
                self._note(live(before), after)

    @property
    def examples(self) -> list[RowChange]:
        return sorted((each for kind in self._examples.values() for each in kind), key=lambda e: e.row.index)

    def _note(self, before: Revision | None, after: Revision) -> None:
        kind: ChangeKind = "added" if before is None else "updated" if live(after) else "removed"
        fields: list[str] = []
        removes = False
        if before and kind == "updated":
            with_inputs = before.inputs != after.inputs
            was, now = _value_hashes(before, with_inputs), _value_hashes(after, with_inputs)
            removes = not was.keys() <= now.keys()
            fields = [field for field in was | now if was.get(field) != now.get(field)]
            for field in fields:
                counts = self.added if field not in was else self.changed if field in now else self.removed
                counts[field if field in counts or len(counts) < _FIELDS_COUNTED else _OTHER_FIELDS] += 1
        if len(examples := self._examples[kind, removes]) < _EXAMPLES_OF_A_KIND:
            old, new = flatten(before.to_record() if before else None), flatten(after.to_record())
            changes = [
                FieldChange(field, *(brief(each[field]) if field in each else None for each in (old, new)))
                for field in fields[:_FIELDS_IN_AN_EXAMPLE]
            ]
            inputs = brief(loads((live(after) or before or after).inputs))
            examples.append(RowChange(Row.at(after.position), kind, inputs, changes))


def _value_hashes(revision: Revision, with_inputs: bool) -> dict[str, bytes]:
    """The hash of each value, under the name that `flatten` gives it."""
    ledger = unpack_ledger(revision.ledger)
    inputs = key_hashes("inputs", loads(revision.inputs)) if with_inputs else {}
    fields = {"inputs": inputs, "expectations": ledger.expectation_hashes, "tags": ledger.tag_hashes}
    hashes = {f"{field}.{key}": value for field, keys in fields.items() for key, value in keys.items()}
    return hashes if ledger.outputs_hash == NO_OUTPUTS else hashes | {"outputs": ledger.outputs_hash}
