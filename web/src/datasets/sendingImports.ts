// Sending an import so that its end is always known: it made its version, or it never will.
import { api, type Api, ApiError } from "../api/client";
import { pathOf, settled } from "../api/commits";
import { randomId } from "../api/ids";

/** With `create`, the server makes the dataset, with this id, once it has checked the whole file. */
export interface ImportTarget {
  dataset_id: string;
  create?: Api["Creation"];
}

/** `reply` is missing if it was lost, and only the version could be found out. */
export interface Imported {
  dataset_id: string;
  version: Api["Version"];
  reply?: Api["ImportReply"];
}

export class ImportAttempt {
  private readonly commit_id = randomId();
  private readonly aborter = new AbortController();

  constructor(private readonly target: ImportTarget) {}

  get isAborted() {
    return this.aborter.signal.aborted;
  }

  /** Cuts the upload off, which makes `send` fail. Only `cancel` can tell whether that came in time. */
  abort() {
    this.aborter.abort();
  }

  async send(file: File, query: { name: string }): Promise<Imported> {
    const { dataset_id, create } = this.target;
    const reply = await api.post("/datasets/{dataset_id}/import", {
      path: { dataset_id },
      query: { ...query, commit_id: this.commit_id, create: create?.name, experiment: create?.experiments },
      body: file,
      signal: this.aborter.signal,
    });
    const version = await settled(reply.dataset_id, Promise.resolve(reply));
    if (!reply.fields_removed && version.updated) {
      reply.fields_removed = await api.get("/datasets/{dataset_id}/import/removed-fields", {
        path: pathOf(reply),
        query: { number: version.number },
      });
    }
    return { dataset_id: reply.dataset_id, version, reply };
  }

  /** Makes sure that the import never happens. If it already has, this returns it. */
  async cancel(): Promise<Imported | undefined> {
    const { dataset_id, version } = await api.post("/datasets/{dataset_id}/import/cancel", {
      path: { dataset_id: this.target.dataset_id },
      body: { commit_id: this.commit_id, create: this.target.create },
    });
    return version ? { dataset_id, version } : undefined;
  }
}

/** Whether the server itself refused the import. After any other failure, it may still have gone through. */
export const isRefusal = (error: unknown) =>
  error instanceof ApiError && error.status !== undefined && error.status < 500;
