// What to do when a save meets records that someone else has changed since they were edited here.
import { api } from "../api/client";
import { pathOf } from "../api/commits";
import { type Draft, type Editable, FIELDS, type Row, sameJson } from "./drafts";
import { fetchRows } from "./useRecords";

// Well within the server's limit on the length of a filter.
const IDS_AT_ONCE = 25;

export interface Comparison {
  draft: Draft;
  /** The record now; undefined if it has been deleted. */
  theirs?: Row;
  changedByThem: Editable[];
}

/** Each edited record beside the newest version of it. The server names only the first conflicts, so all are read. */
export async function compareWithNewest(dataset: { dataset_id: string }, drafts: Draft[]) {
  const { version } = await api.get("/datasets/{dataset_id}", { path: pathOf(dataset) });
  const edited = drafts.filter((draft) => !draft.isNew);
  const newest = new Map<string, Row>();
  for (let start = 0; start < edited.length; start += IDS_AT_ONCE) {
    const ids = edited.slice(start, start + IDS_AT_ONCE).map(({ id }) => `'${id.replaceAll("'", "''")}'`);
    const query = { version: String(version), filter: `dataset_record_id IN (${ids.join()})`, limit: IDS_AT_ONCE };
    for (const row of await fetchRows(dataset, query)) newest.set(row.draft.id, row);
  }
  const comparisons = edited.map((draft): Comparison => {
    const theirs = newest.get(draft.id);
    const changedByThem = FIELDS.filter((field) => theirs && !sameJson(theirs.draft.base[field], draft.base[field]));
    return { draft, theirs, changedByThem };
  });
  return { version, clashes: comparisons.filter(({ theirs, changedByThem }) => !theirs || changedByThem.length > 0) };
}

export type Conflict = Awaited<ReturnType<typeof compareWithNewest>>;

/** Names one choice between two values: a field of a record, or the whole of one that was deleted. */
export const choiceKey = (draft: Draft, field: Editable | "record") => `${field} ${draft.id}`;

/** The drafts moved onto the newest version, without what the person gave up in favour of the other change. */
export function rebase(drafts: Draft[], { version, clashes }: Conflict, yielded: ReadonlySet<string>): Draft[] {
  return drafts.flatMap((draft) => {
    const clash = clashes.find((each) => each.draft.id === draft.id);
    if (!clash) return { ...draft, version };
    if (!clash.theirs) return yielded.has(choiceKey(draft, "record")) ? [] : { ...draft, version, isNew: true };
    const kept = Object.entries(draft.typed).filter(([field]) => !yielded.has(choiceKey(draft, field as Editable)));
    return { ...clash.theirs.draft, typed: Object.fromEntries(kept) };
  });
}
