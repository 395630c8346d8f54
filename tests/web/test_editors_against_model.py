"""Several people edit one dataset at random, in the web app's own draft logic and in exported sheets.

A model knows each value that each person saw and typed. Every edit must end up in the record or be shown as a conflict,
a conflict must come from someone else's change to that very value, and nothing else may change.
"""

import json
import random
import subprocess
import sys
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import pytest

import evalog
from evalog.schemas.records import flatten
from tests.support.sheets import Sheet

pytestmark = [pytest.mark.browser, pytest.mark.slow]

NODE = Path(sys.executable).with_name("node")
BUNDLE = """
    const [entry, outDir] = process.argv.slice(1);
    const { build } = await import("vite");
    const rollupOptions = { output: { entryFileNames: "tab.mjs" } };
    const settings = { ssr: { noExternal: true }, build: { ssr: entry, outDir, rollupOptions } };
    await build({ configFile: false, logLevel: "error", publicDir: false, ...settings });
"""
IDS = ["r1", "r2", "r3"]
PATHS = ["inputs.context", "inputs.language", "expectations.answer", "expectations.tone", "tags.team"]
# So few values make people often type one that was there before. None removes the key.
VALUES = ["red", "green", "blue", None]
RECORD = "record"
STEPS = 170


@pytest.fixture(scope="module")
def tab_script(tmp_path_factory):
    folder, here = tmp_path_factory.mktemp("tab"), Path(__file__).parent
    command = [NODE, "--input-type=module", "--eval", BUNDLE, here / "tab.js", folder]
    subprocess.run(command, cwd=here.parents[1] / "web", check=True)
    return folder / "tab.mjs"


class Model:
    """What the dataset must hold. Values are kept by (id, path), and those of a deleted record stay for its return."""

    def __init__(self, dataset):
        self.dataset = dataset
        self.values = self.stored()
        self.deleted = set()
        self.writers = {}
        self.seen = Counter()

    def stored(self):
        return {
            (each.dataset_record_id, path): value
            for each in self.dataset
            for path, value in flatten(each).items()
        }

    def check(self):
        live = {
            key: value
            for key, value in self.values.items()
            if key[0] not in self.deleted and value is not None
        }
        assert self.stored() == live

    def conflicts(self, person, edits):
        """`edits` has the value that was seen and the one that was typed, by id and path."""
        found = {(record, RECORD) for record, _ in edits if record in self.deleted}
        for key, values in edits.items():
            if key[0] not in self.deleted and self.values.get(key) not in values:
                assert self.writers[key] is not person, "this person would conflict with themselves"
                found.add(key)
        self.seen.update(
            (type(person).__name__, "deleted" if path == RECORD else "conflict") for _, path in found
        )
        return found

    def apply(self, person, edits):
        for key, (_, value) in edits.items():
            self.deleted.discard(key[0])
            if self.values.get(key) != value:
                self.values[key], self.writers[key] = value, person
                self.seen[type(person).__name__, "edit"] += 1
        self.check()


class Person:
    def __init__(self, model, chance):
        self.model, self.chance = model, chance
        self.edits = {}

    def typed(self, key, shown, value):
        seen = self.edits.pop(key, (shown, None))[0]
        if seen != value:
            self.edits[key] = seen, value

    def give_up(self, yielded):
        self.edits = {
            key: each for key, each in self.edits.items() if not {key, (key[0], RECORD)} & {*yielded}
        }


class InBrowser(Person):
    def __init__(self, model, chance, process):
        super().__init__(model, chance)
        self.process, self.editor, self.ticked = process, None, {}
        self.call("start", model.dataset.dataset_id)
        self.refresh()

    def call(self, *command):
        print(json.dumps(command), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())

    def step(self):
        actions = {self.type: 8, self.open: 3, self.save: 4, self.refresh: 2, self.tick: 1, self.delete: 0.5}
        self.chance.choices(list(actions), list(actions.values()))[0]()

    def refresh(self):
        self.rows = self.call("refresh", self.model.dataset.version)

    def open(self):
        if self.rows:
            self.editor = self.chance.choice(self.rows), self.chance.choice(PATHS).partition(".")[0]
            self.call("open", *self.editor)

    def type(self):
        if not self.editor:
            self.open()
        if self.editor:
            record, field = self.editor
            path = self.chance.choice([path for path in PATHS if path.startswith(field)])
            value = self.chance.choice(VALUES)
            self.typed((record, path), self.call("type", path.partition(".")[2], value), value)

    def save(self):
        """The editor stays open, as it does with Ctrl+S."""
        if expected := self.model.conflicts(self, self.edits):
            self.call("startSaving")
            shown = {(record, path): values for record, path, *values in self.call("finishSaving")}
            assert shown.keys() == expected
            for key in expected & self.edits.keys():
                assert shown[key] == [self.edits[key][1], self.model.values.get(key)]
            self.model.check()
            yielded = [key for key in sorted(expected) if self.chance.random() < 0.4]
            self.call("choose", yielded)
            self.give_up(yielded)
            self.editor = None
        self.call("startSaving")
        sent, self.edits = self.edits, {}
        self.model.apply(self, sent)
        for (record, path), (_, value) in sent.items():
            self.ticked.get(record, {})[path] = value
        # The person types on while the reply is on its way.
        while self.editor and self.chance.random() < 0.4:
            self.type()
        assert self.call("finishSaving") == []

    def tick(self):
        if (record := self.chance.choice(IDS)) in self.rows and record not in self.ticked:
            fields = self.call("tick", record)
            self.ticked[record] = {
                f"{field}.{key}": fields[field][key] for field in fields for key in fields[field]
            }

    def delete(self):
        model = self.model
        unseen = {
            record
            for record, seen in self.ticked.items()
            if record not in model.deleted
            and any(seen.get(path) != model.values.get((record, path)) for path in PATHS)
        }
        assert set(self.call("remove", {})) == unseen
        answers = {record: self.chance.choice(["mine", "theirs"]) for record in sorted(unseen)}
        if unseen:
            model.check()
            assert self.call("remove", answers) == []
        gone = [record for record in self.ticked if answers.get(record) != "theirs"]
        model.deleted.update(gone)
        model.check()
        self.give_up([(record, RECORD) for record in gone])
        self.editor, self.ticked = None, {}


class InSheet(Person):
    def __init__(self, model, chance, path):
        super().__init__(model, chance)
        self.path = path
        self.export()

    def step(self):
        actions = {self.type: 9, self.save: 5, self.export: 0.5, self.delete_column: 0.3}
        self.chance.choices(list(actions), list(actions.values()))[0]()

    def export(self):
        self.sheet, self.edits, self.paths = Sheet.exported(self.model.dataset, self.path), {}, list(PATHS)

    def type(self):
        if self.sheet.rows:
            key = self.chance.choice(self.sheet.ids), self.chance.choice(self.paths)
            value = self.chance.choice(VALUES)
            self.typed(key, self.sheet.get(*key) or None, value)
            self.sheet.set(*key, value or "")

    def delete_column(self):
        if (path := self.chance.choice(self.paths)) in self.sheet.columns and len(self.paths) > 3:
            self.sheet.delete_column(path)
            self.paths.remove(path)
            self.give_up([(record, path) for record in IDS])

    def save(self):
        dataset, answer = self.model.dataset, None
        if not self.sheet.rows:
            self.export()
            return
        if expected := self.model.conflicts(self, self.edits):
            with pytest.raises(evalog.ConflictError) as refused:
                dataset.import_file(self.sheet.save())
            shown = refused.value.details["conflicts"]
            assert {
                (each["dataset_record_id"], path) for each in shown for path in each["fields"] or [RECORD]
            } == expected
            for each in shown:
                assert each["place"].endswith(f" {self.sheet.ids.index(each['dataset_record_id']) + 2}")
            self.model.check()
            answer = self.chance.choice(["mine", "theirs"])
            self.give_up(expected if answer == "theirs" else [])
        notes = dataset.import_file(self.sheet.save(), on_conflict=answer).notes
        settled = [note for note in notes if note.reason in ("overwrote", "yielded")]
        assert {
            (note.dataset_record_id, path) for note in settled for path in note.fields or [RECORD]
        } == expected
        self.model.apply(self, self.edits)
        self.edits = {}


@pytest.mark.parametrize(
    ("seed", "team"),
    [(1, "tab tab"), (2, "tab tab csv"), (3, "csv xlsx tab"), (4, "tab tab tab"), (5, "csv csv")],
)
def test_each_edit_is_applied_or_shown_as_a_conflict(server, name, tab_script, tmp_path, seed, team):
    dataset = evalog.create_dataset(name)
    dataset.merge_records(
        {
            "dataset_record_id": each,
            "inputs": {"question": each, "context": "red"},
            "expectations": {"answer": "red"},
        }
        for each in IDS
    )
    model, chance, people = Model(dataset), random.Random(seed), []
    with ExitStack() as stack:
        for number, kind in enumerate(team.split()):
            if kind == "tab":
                pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
                process = stack.enter_context(subprocess.Popen([NODE, tab_script, server.url], **pipes))
                stack.callback(process.kill)
                people.append(InBrowser(model, chance, process))
            else:
                people.append(InSheet(model, chance, tmp_path / f"{number}.{kind}"))
        for _ in range(STEPS):
            chance.choice(people).step()
        for person in people:
            person.save()
    # A run in which nothing clashed would prove little.
    for kind in {type(person).__name__ for person in people}:
        assert model.seen[kind, "edit"] >= 5
    assert sum(number for (_, what), number in model.seen.items() if what == "conflict") >= 2
    assert dataset.verify().version == dataset.version
