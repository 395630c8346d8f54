// Edits that are not saved yet. They are kept as typed, valid or not, and survive a reload.
import type { Api } from "../api/client";
import { randomId } from "../api/ids";
import { exact, verbatim } from "../json/exact";
import { compact, members, objectOf, withMember } from "../json/text";
import { readStored, useStored, writeStored } from "../ui/stored";

export const EDITABLE = { inputs: "Inputs", expectations: "Expectations", tags: "Tags" };
export type Editable = keyof typeof EDITABLE;
export const FIELDS = Object.keys(EDITABLE) as Editable[];

/** JSON text for each editable field. */
export type Texts = Record<Editable, string>;

export interface Draft {
  id: string;
  /** The record as the person saw it: that of `version`, with their own saves since. A new record has defaults. */
  base: Texts;
  version: number;
  typed: Partial<Texts>;
  isNew?: boolean;
  /** Someone deleted the record, and the person chose to add it back. */
  revives?: boolean;
  /** The commit id of the last of this page's own saves that `base` includes. */
  lastSave?: string;
}

/** A row of the table. One that has not been edited has a draft with nothing typed. */
export interface Row {
  draft: Draft;
  record?: Api["Record"];
}

const NO_DRAFTS: Draft[] = [];
const BLANKS: Record<string, string> = { '"': '""', "[": "[]", "{": "{}" };

export const textOf = (draft: Draft, field: Editable) => draft.typed[field] ?? draft.base[field];
const typedFields = (draft: Draft) => FIELDS.filter((field) => field in draft.typed);
const isPending = (draft: Draft) => draft.isNew || Object.keys(draft.typed).length > 0;
export const sameJson = (a: string, b: string) => a === b || compact(a) === compact(b);

export const textsOf = (record: Api["Record"]): Texts => ({
  inputs: exact(record, "inputs"),
  expectations: exact(record, "expectations"),
  tags: exact(record, "tags"),
});

/** A new record, with the input keys of `like` left blank. */
export function newDraft(version: number, like?: Texts): Draft {
  const keys = members(like?.inputs ?? '{"question":""}') ?? [];
  const inputs = objectOf(keys.map(([key, json]) => [key, BLANKS[json.charAt(0)] ?? "null"]));
  // With an id of its own, it cannot merge unnoticed into a record that has the same inputs.
  const id = `dr-${randomId()}`;
  return { id, base: { inputs, expectations: "{}", tags: "{}" }, version, typed: {}, isNew: true };
}

export const seenOf = (draft: Draft, fields: Editable[]): Api["SeenRecord"] =>
  Object.fromEntries(fields.map((field) => [field, verbatim(draft.base[field])]));

export function editOf(draft: Draft): Api["Edit"] {
  const sent = Object.entries(draft.isNew ? { ...draft.base, ...draft.typed } : draft.typed);
  return {
    op: draft.isNew ? "put" : "update",
    dataset_record_id: draft.id,
    seen: draft.isNew ? undefined : seenOf(draft, draft.revives ? FIELDS : typedFields(draft)),
    on_conflict: draft.revives ? "mine" : undefined,
    ...Object.fromEntries(sent.map(([field, text]) => [field, verbatim(text)])),
  };
}

/** Text that is undefined, or that says what the person saw, is no edit. */
export function withTyped(draft: Draft, field: Editable, text: string | undefined): Draft {
  const typed = { ...draft.typed, [field]: text };
  if (text === undefined || sameJson(text, draft.base[field])) delete typed[field];
  return { ...draft, typed };
}

interface OwnSave {
  saved: Draft;
  version: number;
  commitId: string;
}

/** `draft` with the keys that `saved` changed, and none of what others have changed, which the person has not seen. */
function afterSave(draft: Draft, { saved, version, commitId }: OwnSave): Draft {
  const base = { ...draft.base };
  for (const field of typedFields(saved)) {
    const [before, after] = [new Map(members(saved.base[field])), new Map(members(textOf(saved, field)))];
    for (const key of new Set([...after.keys(), ...before.keys()])) {
      if (!sameJson(before.get(key) ?? "", after.get(key) ?? ""))
        base[field] = withMember(base[field], key, after.get(key));
    }
    // The same values in the order in which they were saved, so that this text is not taken for a further edit.
    if (sameJson(draft.base[field], saved.base[field])) base[field] = textOf(saved, field);
  }
  return { id: draft.id, base, version, typed: draft.typed, lastSave: commitId };
}

// What this page has saved, by dataset and record. An open editor or a tick may still hold the record from before.
const ownSaves = new Map<string, OwnSave[]>();

export function draftStore(datasetId: string) {
  const key = `drafts.${datasetId}`;
  const latest = () => readStored(key, NO_DRAFTS, "tab");
  const update = (change: (drafts: Draft[]) => Draft[]) => writeStored(key, change(latest()).filter(isPending), "tab");
  const savesOf = ({ id }: Draft) => ownSaves.get(`${datasetId} ${id}`) ?? [];
  /** A record as it was read, with what this page has saved since. So nobody conflicts with themselves. */
  const caughtUp = (read: Draft) =>
    savesOf(read)
      .slice(savesOf(read).findIndex(({ commitId }) => commitId === read.lastSave) + 1)
      .filter(({ version }) => version >= read.version)
      .reduce(afterSave, read);
  return {
    datasetId,
    key,
    latest,
    update,
    caughtUp,
    /** `seen` is the row as it was when the editor opened, which a later version must not replace. */
    type(seen: Draft, field: Editable, text: string | undefined) {
      update((drafts) => {
        const old = drafts.find(({ id }) => id === seen.id);
        const draft = withTyped(old ?? { ...caughtUp(seen), typed: {} }, field, text);
        return old ? drafts.map((each) => (each === old ? draft : each)) : [...drafts, draft];
      });
    },
    /** Ends the drafts that were sent. What was typed while the request ran stays a draft, even an old value put back. */
    saved(sent: Draft[], version: number, commitId: string) {
      for (const saved of sent)
        ownSaves.set(`${datasetId} ${saved.id}`, [...savesOf(saved), { saved, version, commitId }]);
      update((drafts) => {
        const byId = new Map(drafts.map((draft) => [draft.id, draft]));
        for (const saved of sent) {
          const now = byId.get(saved.id) ?? (saved.isNew ? saved : { ...saved, typed: {} });
          const moved = afterSave(now, { saved, version, commitId });
          const touched = new Set([...typedFields(saved), ...typedFields(now)]);
          byId.set(
            saved.id,
            [...touched].reduce((draft, field) => withTyped(draft, field, textOf(now, field)), moved),
          );
        }
        return [...byId.values()];
      });
    },
  };
}

export type DraftStore = ReturnType<typeof draftStore>;

export function useDrafts(datasetId: string) {
  const store = draftStore(datasetId);
  const [all] = useStored(store.key, NO_DRAFTS, "tab");
  return { ...store, all };
}

export type Drafts = ReturnType<typeof useDrafts>;
