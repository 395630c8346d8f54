// Edits that are not saved yet. They are kept as typed, valid or not, and survive a reload.
import type { Api } from "../api/client";
import { ANONYMOUS, userName } from "../api/identity";
import { randomId } from "../api/ids";
import { exact, verbatim } from "../json/exact";
import { compact, members, objectOf, objectProblem } from "../json/text";
import { readStored, useStored } from "../ui/stored";

export const EDITABLE = { inputs: "Inputs", expectations: "Expectations", tags: "Tags" };
export type Editable = keyof typeof EDITABLE;
export const FIELDS = Object.keys(EDITABLE) as Editable[];

/** JSON text for each editable field. */
export type Texts = Record<Editable, string>;

export interface Draft {
  id: string;
  /** The record as the person saw it, at `version`; for a new record, its default values. */
  base: Texts;
  version: number;
  typed: Partial<Texts>;
  isNew?: boolean;
}

/** A row of the table. One that has not been edited has a draft with nothing typed. */
export interface Row {
  draft: Draft;
  record?: Api["Record"];
}

const NO_DRAFTS: Draft[] = [];
const BLANKS: Record<string, string> = { '"': '""', "[": "[]", "{": "{}" };

export const textOf = (draft: Draft, field: Editable) => draft.typed[field] ?? draft.base[field];
export const isBroken = (draft: Draft) => Object.values(draft.typed).some(objectProblem);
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

export function editOf(draft: Draft): Api["Edit"] {
  const sent = Object.entries(draft.isNew ? { ...draft.base, ...draft.typed } : draft.typed);
  return {
    op: draft.isNew ? "put" : "update",
    dataset_record_id: draft.id,
    // Without a source the server names the actor, who may be known by a token.
    source: userName() === ANONYMOUS ? undefined : { human: { user_name: userName() } },
    ...Object.fromEntries(sent.map(([field, text]) => [field, verbatim(text)])),
  };
}

export function useDrafts(datasetId: string) {
  const key = `drafts.${datasetId}`;
  const [all, store] = useStored(key, NO_DRAFTS, "tab");
  const latest = () => readStored(key, NO_DRAFTS, "tab");
  const update = (change: (drafts: Draft[]) => Draft[]) => store(change(latest()).filter(isPending));
  return {
    all,
    latest,
    update,
    /** `seen` is the row as it was when the editor opened, which a later version must not replace. */
    type(seen: Draft, field: Editable, text: string | undefined) {
      update((drafts) => {
        const old = drafts.find(({ id }) => id === seen.id);
        const draft = { ...(old ?? seen), typed: { ...old?.typed, [field]: text } };
        if (text === undefined || sameJson(text, draft.base[field])) delete draft.typed[field];
        return old ? drafts.map((each) => (each === old ? draft : each)) : [...drafts, draft];
      });
    },
  };
}

export type Drafts = ReturnType<typeof useDrafts>;
