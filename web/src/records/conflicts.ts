// What to do when a save meets values that someone else has changed since they were edited here.
import { api, type Api, ApiError } from "../api/client";
import { members, withMember } from "../json/text";
import { type Draft, type Editable, type Row, textOf, withTyped } from "./drafts";
import { fetchRows } from "./fetchRows";

// Well within the server's limit on the length of a filter.
const IDS_AT_ONCE = 25;

/** One key that both sides changed. A value is JSON text, or undefined if that side removed the key. */
export interface Contested {
  path: string;
  field: Editable;
  key: string;
  mine?: string;
  theirs?: string;
}

export interface Clash {
  draft: Draft;
  /** What the server says of it: the record's question, and who changed it. */
  note: Api["EditNote"];
  /** The record now; undefined if it has been deleted. */
  theirs?: Row;
  contested: Contested[];
}

/** The server names the first hundred records in conflict. `more` counts the rest, which the next save names. */
export interface Conflict {
  clashes: Clash[];
  more: number;
}

/** The records that made the server refuse a commit, if that is what the error says. */
export function conflictsIn(error: unknown): { notes: Api["EditNote"][]; more: number } | undefined {
  if (!(error instanceof ApiError && error.details.conflicts)) return;
  const notes = error.details.conflicts as Api["EditNote"][];
  return { notes, more: Number(error.details.total) - notes.length };
}

async function newestRows(dataset_id: string, ids: string[]) {
  const { version } = await api.get("/datasets/{dataset_id}", { path: { dataset_id } });
  const newest = new Map<string, Row>();
  for (let start = 0; start < ids.length; start += IDS_AT_ONCE) {
    const some = ids.slice(start, start + IDS_AT_ONCE).map((id) => `'${id.replaceAll("'", "''")}'`);
    const query = { version: String(version), filter: `dataset_record_id IN (${some.join()})`, limit: IDS_AT_ONCE };
    for (const row of await fetchRows({ dataset_id }, query)) newest.set(row.draft.id, row);
  }
  return newest;
}

const valueAt = (text: string, key: string) => new Map(members(text)).get(key);

function contestedIn(draft: Draft, theirs: Draft, paths: string[]): Contested[] {
  return paths.flatMap((path) => {
    const dot = path.indexOf(".");
    if (dot < 0) return [];
    const [field, key] = [path.slice(0, dot) as Editable, path.slice(dot + 1)];
    return { path, field, key, mine: valueAt(textOf(draft, field), key), theirs: valueAt(theirs.base[field], key) };
  });
}

/**
 * Each refused draft beside the newest version of its record. A draft that only lost a race for its record has nothing
 * to choose and is left out, since the server merges it when it is sent again.
 */
export async function clashesOf(datasetId: string, sent: Draft[], notes: Api["EditNote"][]): Promise<Clash[]> {
  const ids = notes.map((note) => note.dataset_record_id);
  const newest = await newestRows(datasetId, ids);
  return notes.flatMap((note) => {
    const [draft, theirs] = [sent[note.index], newest.get(note.dataset_record_id)];
    const contested = draft && theirs ? contestedIn(draft, theirs.draft, note.fields) : [];
    return draft && (!theirs || contested.length > 0) ? { draft, note, theirs, contested } : [];
  });
}

/** Names one choice between two values: a key of a record, or the whole of one that was deleted. */
export const choiceKey = (draft: Draft, path = "record") => JSON.stringify([draft.id, path]);

/** The drafts after the person's choices. `yielded` names those that went to the other side. */
export function resolved(drafts: Draft[], { clashes }: Conflict, yielded: ReadonlySet<string>): Draft[] {
  return drafts.flatMap((draft) => {
    const clash = clashes.find((each) => each.draft.id === draft.id);
    if (!clash) return draft;
    if (!clash.theirs) return yielded.has(choiceKey(draft)) ? [] : { ...draft, revives: true };
    // The person has now seen their value of each contested key, and of no other.
    return clash.contested.reduce((each, { path, field, key, theirs }) => {
      const seen = { ...each, base: { ...each.base, [field]: withMember(each.base[field], key, theirs) } };
      const text = textOf(each, field);
      return withTyped(seen, field, yielded.has(choiceKey(draft, path)) ? withMember(text, key, theirs) : text);
    }, draft);
  });
}
