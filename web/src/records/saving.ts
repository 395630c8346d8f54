// Sending drafts and deletions. Each edit says what the person saw of its record, and the server merges by that.
import type { Api } from "../api/client";
import { commit } from "../api/commits";
import { randomId } from "../api/ids";
import { exact, verbatim } from "../json/exact";
import { clashesOf, type Conflict, conflictsIn } from "./conflicts";
import { type DraftStore, editOf, FIELDS, type Row, seenOf } from "./drafts";

const TRIES = 4;

/** Saves all the drafts as one version, or none of them. The result is empty if there were none. */
export async function saveDrafts(
  drafts: DraftStore,
  message: string,
  tries = TRIES,
): Promise<{ version?: Api["Version"]; conflict?: Conflict }> {
  const sent = drafts.latest();
  if (sent.length === 0) return {};
  try {
    const commit_id = randomId();
    const version = await commit(drafts.datasetId, { edits: sent.map(editOf), message, commit_id });
    drafts.saved(sent, version.number, commit_id);
    return { version };
  } catch (error) {
    const refused = conflictsIn(error);
    if (!refused) throw error;
    const clashes = await clashesOf(drafts.datasetId, sent, refused.notes);
    if (clashes.length > 0) return { conflict: { clashes, more: refused.more } };
    if (tries <= 1) throw error;
    return saveDrafts(drafts, message, tries - 1);
  }
}

/**
 * Deletes rows, each as it was when ticked. A record that someone else has changed since is not deleted unseen: the
 * commit is refused, unless `answers` says for its id whether to delete it ("mine") or to keep it ("theirs").
 */
export async function deleteRows(
  drafts: DraftStore,
  rows: Row[],
  message: string,
  answers: ReadonlyMap<string, "mine" | "theirs">,
): Promise<Api["Version"] | undefined> {
  const edits = rows.flatMap(({ draft: ticked, record }): Api["Edit"][] => {
    const draft = drafts.caughtUp(ticked);
    const seen = { ...seenOf(draft, FIELDS), outputs: record && verbatim(exact(record, "outputs")) };
    return draft.isNew ? [] : [{ op: "delete", dataset_record_id: draft.id, seen, on_conflict: answers.get(draft.id) }];
  });
  const version = edits.length > 0 ? await commit(drafts.datasetId, { edits, message }) : undefined;
  const gone = new Set(rows.map(({ draft }) => draft.id).filter((id) => answers.get(id) !== "theirs"));
  drafts.update((all) => all.filter(({ id }) => !gone.has(id)));
  return version;
}
