"""The dataset fold against a plain dictionary, under random batches, duplicates and restarts."""

import json
import random
from copy import deepcopy
from unittest.mock import Mock

import pytest

from evalog.projections.datasets.commits import Commits, heads
from evalog.projections.datasets.comparison import first_difference
from evalog.projections.datasets.folding import buffer, fold, keys
from evalog.projections.datasets.reading.records import PageStart, RecordQuery, VersionReader
from evalog.schemas.encoding import codec
from evalog.schemas.encoding.changes import to_change
from evalog.schemas.events.base import Actor, MessageRef
from evalog.schemas.events.datasets import (
    CommitPart,
    RecordsEdited,
    RuleStamp,
    TraceEvidence,
    VersionRestored,
)
from evalog.schemas.hashes import part_hash
from evalog.schemas.records import RecordInput
from evalog.streams.logs.base import DATASET_EDITS
from evalog.streams.logs.topic import Topic
from evalog.streams.processors.datasets import DatasetProcessor, part_scope

DATASET = "d-model"
CAP = 6
PERSON = float("inf")


class Rejected(Exception):
    pass


class Model:
    """Records are dicts by id. Nothing here knows of hashes, rows or offsets."""

    def __init__(self):
        self.versions = [{}]
        self.memory = {"order": [], "held": set(), "times": {}, "captured": 0}

    def commit(self, steps=(), restore=None, expected=None, parts=0):
        """Returns the number of the version made, the old number if nothing changed, or None if rejected."""
        records, memory = deepcopy(self.versions[-1]), deepcopy(self.memory)
        try:
            if expected not in (None, len(self.versions) - 1) or (restore or 0) >= len(self.versions):
                raise Rejected
            for number, step in enumerate(steps, 1):
                getattr(self, step["op"])(records, memory, step)
                # Inputs must be distinct after each part, and at the end.
                if (number <= parts or number == len(steps)) and len(
                    {each["q"] for each in records.values()}
                ) < len(records):
                    raise Rejected
        except Rejected:
            return None
        if restore is not None:
            for record_id, record in self.versions[restore].items():
                last = next(version[record_id] for version in reversed(self.versions) if record_id in version)
                self.pin(
                    memory,
                    record_id,
                    self.memory["last"].get(record_id, last["expectations"]),
                    record["expectations"],
                )
            records = deepcopy(self.versions[restore])
        if records != self.versions[-1]:
            memory.setdefault("last", {}).update(
                {key: record["expectations"] for key, record in records.items()}
            )
            self.versions.append(records)
            self.memory = memory
        return len(self.versions) - 1

    def pin(self, memory, record_id, before, after):
        touched = [key for key in before | after if before.get(key) != after.get(key)]
        memory["times"][record_id] |= dict.fromkeys(touched, PERSON)

    def holder(self, records, q):
        return next((key for key, record in records.items() if record["q"] == q), None)

    def add(self, records, memory, record_id, step, time):
        records[record_id] = {"q": step["q"], "expectations": dict(step["expectations"])}
        memory["times"][record_id] = dict.fromkeys(step["expectations"], time)
        memory["held"].add(step["q"])
        memory["order"] += [record_id] * (record_id not in memory["order"])

    def merge(self, records, memory, step, replace=False):
        holder = self.holder(records, step["q"])
        record_id = step["id"] or holder or step["generated"]
        if record_id not in records:
            return self.add(records, memory, record_id, step, PERSON)
        before = records[record_id]["expectations"]
        if records[record_id]["q"] != step["q"]:
            # Of two records with the same inputs, a merge finds the one that had them first.
            del records[record_id]
        records[record_id] = {
            "q": step["q"],
            "expectations": ({} if replace else before) | step["expectations"],
        }
        memory["held"].add(step["q"])
        return self.pin(memory, record_id, before, records[record_id]["expectations"])

    def update(self, records, memory, step):
        if step["id"] not in records:
            raise Rejected
        self.merge(records, memory, step, replace=True)

    def delete(self, records, memory, step):
        if step["id"] not in memory["order"]:
            raise Rejected
        if step["id"] in records:
            memory.setdefault("last", {})[step["id"]] = records.pop(step["id"])["expectations"]

    def capture(self, records, memory, step):
        if holder := self.holder(records, step["q"]):
            times, before = memory["times"][holder], records[holder]["expectations"]
            newer = {
                key: value for key, value in step["expectations"].items() if step["time"] > times.get(key, -1)
            }
            if before | newer != before:
                records[holder]["expectations"] = before | newer
                times |= dict.fromkeys(newer, step["time"])
        elif step["q"] not in memory["held"] and memory["captured"] < CAP:
            memory["captured"] += 1
            self.add(records, memory, step["generated"], step, step["time"])

    def listed(self, number):
        version = self.versions[number]
        return [
            (version[key]["q"], version[key]["expectations"])
            for key in self.memory["order"]
            if key in version
        ]


def random_step(chance, op, generated):
    named = op in ("update", "delete") or (op == "merge" and chance.random() < 0.4)
    return {
        "op": op,
        "id": f"id{chance.randrange(4)}" if named else None,
        "generated": generated,
        "q": chance.randrange(25),
        "expectations": {key: chance.randrange(2) for key in chance.sample("abc", chance.randrange(3))},
        "time": chance.randrange(5),
    }


def change_for(step):
    record = RecordInput({"q": step["q"]}, step["expectations"], dataset_record_id=step["id"])
    operation = {"merge": "upsert", "update": "edit"}.get(step["op"], step["op"])
    change = to_change(record, operation, replace=operation == "edit")
    if operation == "capture":
        change.evidence = TraceEvidence(
            "trace", "{}", b"", dict.fromkeys(step["expectations"], step["time"]), True, []
        )
    return change


def write_history(chance, topic, model):
    """Appends random commits, some of them twice, and returns the model's outcome of each."""
    outcomes, commits = {}, []
    for number in range(70):
        expected = chance.choice([None] * 8 + [len(model.versions) - 1, 0])
        header = {"dataset_id": DATASET, "commit_id": f"c{number}", "request_hash": "", "origin": "sdk"}
        header |= {"time": chance.randrange(1000), "actor": Actor("tester"), "expected_version": expected}
        if chance.random() < 0.1:
            target = chance.randrange(len(model.versions) + 1)
            commit, outcome = (
                VersionRestored(**header, version=target),
                model.commit(restore=target, expected=expected),
            )
        else:
            by_rule = chance.random() < 0.35
            ops = ["capture"] if by_rule else ["merge"] * 6 + ["update", "delete"]
            steps = [
                random_step(chance, chance.choice(ops), (number, at)) for at in range(chance.randrange(5))
            ]
            changes, parts = [change_for(step) for step in steps], []
            while changes and chance.random() < 0.4:
                part = CommitPart([changes.pop(0)])
                scope = part_scope(DATASET, 0)
                parts.append(MessageRef(topic.append(DATASET, part)[1], part_hash(codec.encode(part), scope)))
            rule = RuleStamp("rule", "rule", None, CAP) if by_rule else None
            commit = RecordsEdited(**header, rule=rule, parts=parts, changes=changes)
            outcome = model.commit(steps, expected=expected, parts=len(parts))
        commits.append(commit)
        outcomes[commit.commit_id] = outcome
        topic.append(DATASET, commit)
        if chance.random() < 0.15:
            topic.append(DATASET, chance.choice(commits))
    return outcomes


def process_erratically(chance, tables, topic, messages):
    """Random batches; now and then a restart from an earlier position, with later rows left in place."""
    position, processor = 0, DatasetProcessor(tables, topic)
    while position < len(messages):
        size = chance.randint(1, 12)
        processor.process(messages[position : position + size])
        position += size
        if chance.random() < 0.3:
            position, processor = max(0, position - chance.randrange(15)), DatasetProcessor(tables, topic)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.slow
def test_the_fold_agrees_with_the_model(seed, log, store, tables, monkeypatch):
    if seed % 3 == 0:
        monkeypatch.setattr(fold, "_RECENT_CHARACTERS", 4000)
        monkeypatch.setattr(buffer, "_BUFFER_CHARACTERS", 1500)
        monkeypatch.setattr(keys, "_NEWER_ENTRIES", 8)
    chance, model, topic = random.Random(seed), Model(), Topic(log, DATASET_EDITS)
    outcomes = write_history(chance, topic, model)
    messages = log.read(DATASET_EDITS, topic.partition_of(DATASET), 0, 1 << 30)
    process_erratically(chance, tables, topic, messages)
    if seed % 2:
        tables.command("OPTIMIZE TABLE revisions FINAL")

    commits = Commits(tables, DATASET, len(messages))
    rows = {commit_id: commits.with_id(commit_id) for commit_id in outcomes}
    assert {key: None if row.error else row.version for key, row in rows.items()} == outcomes
    head, versions = commits.head(), commits.version_range(1, len(model.versions))
    assert head.version == len(model.versions) - 1 > 10
    assert [row.time for row in versions] == sorted(row.time for row in versions)
    digests = {}
    for row in versions:
        records = json.loads(
            VersionReader(tables, head, row.version).page(RecordQuery(), PageStart(), 1000)[0]
        )
        listed = model.listed(row.version)
        assert [(record["inputs"]["q"], record["expectations"]) for record in records] == listed
        before, after = model.versions[row.version - 1 : row.version + 1]
        updated = sum(before[key] != after[key] for key in before.keys() & after.keys())
        counts = (len(after.keys() - before.keys()), updated, len(before.keys() - after.keys()), len(after))
        assert (row.added, row.updated, row.removed, row.records) == counts
        assert digests.setdefault(json.dumps(sorted(listed), sort_keys=True), row.digest) == row.digest
    assert len(set(digests.values())) == len(digests)

    with store.scratch() as clean:
        DatasetProcessor(clean, topic).process(messages)
        assert first_difference(tables, clean, DATASET, len(messages)) is None


def test_a_replay_takes_a_few_statements_however_many_commits_it_has(log, tables, monkeypatch):
    def commit(commit_id, numbers, value):
        changes = [to_change(RecordInput({"q": number}, {"a": value}), "upsert") for number in numbers]
        header = {"dataset_id": DATASET, "commit_id": commit_id, "request_hash": "", "origin": "sdk"}
        topic.append(DATASET, RecordsEdited(**header, time=0, actor=Actor("tester"), changes=changes))

    topic = Topic(log, DATASET_EDITS)
    commit("import", range(100), "old")
    for number in range(100):
        commit(f"edit {number}", [number], "new")
    first, *edits = log.read(DATASET_EDITS, topic.partition_of(DATASET), 0, 1 << 30)
    DatasetProcessor(tables, topic).process([first])

    monkeypatch.setattr(tables.clickhouse, "client", statements := Mock(wraps=tables.clickhouse.client))
    # The second time, as after a crash, the rows are there already.
    for _ in range(2):
        statements.reset_mock()
        DatasetProcessor(tables, topic).process(edits)
        assert statements.call_count <= 6
    head = Commits(tables, DATASET, 101).head()
    assert (head.version, head.records) == (101, 100)


def test_datasets_that_share_a_batch_resume_from_their_own_heads(log, tables):
    topic, names = Topic(log, DATASET_EDITS), [f"d-{number}" for number in range(6)]
    for round_ in range(3):
        for name in names[: 3 + 2 * round_]:
            header = {"dataset_id": name, "commit_id": f"c{round_}", "request_hash": "", "origin": "sdk"}
            changes = [to_change(RecordInput({"q": number}), "upsert") for number in range(round_ + 1)]
            topic.append(name, RecordsEdited(**header, time=0, actor=Actor("tester"), changes=changes))
    messages = [each for at in range(4) for each in log.read(DATASET_EDITS, at, 0, 1 << 30)]
    DatasetProcessor(tables, topic).process([each for each in messages if each.offset < 2])
    DatasetProcessor(tables, topic).process([each for each in messages if each.offset >= 2])
    found = heads(tables, dict.fromkeys(names, 100))
    assert [(found[name].version, found[name].records) for name in names] == [
        (version, 3) for version in (3, 3, 3, 2, 2, 1)
    ]
