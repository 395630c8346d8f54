// One tab of the records page without its components: the app's own draft logic, run by Node against a real server.
// It reads a command from each line of standard input, and answers each with a line of JSON.
import { createInterface } from "node:readline";
import { members, withMember } from "../../web/src/json/text";
import { choiceKey, conflictsIn, resolved } from "../../web/src/records/conflicts";
import { draftStore, FIELDS, textOf } from "../../web/src/records/drafts";
import { deleteRows, saveDrafts } from "../../web/src/records/saving";
import { fetchRows } from "../../web/src/records/fetchRows";

const nodeFetch = globalThis.fetch;
let drafts, rows, editor, ticked, conflict, saving, holdReply;

globalThis.fetch = async (url, options) => {
  const response = await nodeFetch(process.argv[2] + url, options);
  await holdReply?.();
  return response;
};

function shown(id) {
  const row = rows.find(({ draft }) => draft.id === id);
  return { ...row, draft: drafts.latest().find((draft) => draft.id === id) ?? drafts.caughtUp(row.draft) };
}

const commands = {
  start(datasetId) {
    [drafts, ticked] = [draftStore(datasetId), []];
  },
  async refresh(version) {
    rows = await fetchRows({ dataset_id: drafts.datasetId }, { version: String(version), limit: 100 });
    return rows.map(({ draft }) => draft.id);
  },
  open(id, field) {
    const { draft } = shown(id);
    editor = { seen: draft, field, text: textOf(draft, field) };
  },
  /** Sets or removes a key in the open editor, and returns the value that it showed there. */
  type(key, value) {
    const before = new Map(members(editor.text)).get(key);
    editor.text = withMember(editor.text, key, value === null ? undefined : JSON.stringify(value));
    drafts.type(editor.seen, editor.field, editor.text);
    return JSON.parse(before ?? "null");
  },
  /** Returns once the server has answered, but keeps its answer from the page until `finishSaving`. */
  startSaving() {
    return new Promise((answered) => {
      let release;
      const held = new Promise((resolve) => (release = resolve));
      holdReply = () => (answered(), held);
      saving = { release, outcome: saveDrafts(drafts, "").finally(answered) };
    }).then(() => void (holdReply = undefined));
  },
  /** Returns what the conflict dialog would show: the id, the path, and both values of each choice. */
  async finishSaving() {
    saving.release();
    ({ conflict } = await saving.outcome);
    return (conflict?.clashes ?? []).flatMap(({ draft, theirs, contested }) =>
      theirs
        ? contested.map((each) => [
            draft.id,
            each.path,
            JSON.parse(each.mine ?? "null"),
            JSON.parse(each.theirs ?? "null"),
          ])
        : [[draft.id, "record", null, null]],
    );
  },
  choose(yielded) {
    const keys = new Set(yielded.map(([id, path]) => choiceKey({ id }, path)));
    drafts.update((now) => resolved(now, conflict, keys));
  },
  tick(id) {
    const row = shown(id);
    ticked.push(row);
    return Object.fromEntries(FIELDS.map((field) => [field, JSON.parse(row.draft.base[field])]));
  },
  /** Returns the ids that the dialog would list as changed. */
  async remove(answers) {
    try {
      await deleteRows(drafts, ticked, "", new Map(Object.entries(answers)));
      ticked = [];
      return [];
    } catch (error) {
      if (!conflictsIn(error)) throw error;
      return conflictsIn(error).notes.map((note) => note.dataset_record_id);
    }
  },
};

for await (const line of createInterface({ input: process.stdin })) {
  const [name, ...values] = JSON.parse(line);
  console.log(JSON.stringify((await commands[name](...values)) ?? null));
}
