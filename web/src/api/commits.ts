import { count, plural } from "../ui/format";
import { api, type Api, ApiError } from "./client";

const RESOLVE_MS = 300;

export const pathOf = ({ dataset_id }: { dataset_id: string }) => ({ dataset_id });

/** A commit's version. One that was only accepted is durable, so this waits as long as its outcome takes. */
export async function settled(dataset_id: string, sent: Promise<Api["CommitReply"]>): Promise<Api["Version"]> {
  let reply = await sent;
  while (!reply.version) {
    await new Promise((resolve) => setTimeout(resolve, RESOLVE_MS));
    try {
      reply = await api.get("/datasets/{dataset_id}/commits", {
        path: { dataset_id },
        query: { commit_id: reply.commit_id },
      });
    } catch (error) {
      if (!(error instanceof ApiError && (error.details.pending || error.code === "unavailable"))) throw error;
    }
  }
  return reply.version;
}

export const commit = (dataset_id: string, body: Api["CommitRequest"]) =>
  settled(dataset_id, api.post("/datasets/{dataset_id}/commits", { path: { dataset_id }, body }));

const LOST_EDITS = ["yielded", "absent", "source_kept"];

/** What a commit did and left out, in numbers. */
export function describeCounts(version: Api["Version"]): string {
  const kinds = (["added", "updated", "removed"] as const).filter((kind) => version[kind] > 0);
  const changes = kinds.map((kind) => `${count(version[kind])} ${kind}`).join(", ");
  const made = changes ? `Saved version ${version.number}: ${changes}` : "Nothing changed, so no version was made";
  if (!version.skipped) return made;
  return version.notes?.some(({ reason }) => LOST_EDITS.includes(reason))
    ? `${made}. ${plural(version.skipped, "edit")} not applied`
    : `${made}. Later changes to ${plural(version.skipped, "record")} were kept`;
}

/** The counts, and the first reason why something was not simply applied. */
export function describeCommit(version: Api["Version"]): string {
  const [first, ...others] = version.notes ?? [];
  const more = others.length + (version.more_notes ?? 0);
  return describeCounts(version) + (first ? `. ${first.message}` : "") + (more > 0 ? ` (and ${count(more)} more)` : "");
}
