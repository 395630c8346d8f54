import { api } from "../api/client";
import { pathOf } from "../api/commits";
import { type Row, textsOf } from "./drafts";

export interface RecordQuery {
  version: string;
  filter?: string;
  search?: string;
  sort?: string;
}

/** Up to `limit` rows. The server cuts a page of large records short, so this may take several. */
export async function fetchRows(
  dataset: { dataset_id: string },
  query: RecordQuery & { offset?: number; limit: number },
  signal?: AbortSignal,
): Promise<Row[]> {
  const rows: Row[] = [];
  let page: string | null | undefined;
  while (page !== null && rows.length < query.limit) {
    const reply = await api.get("/datasets/{dataset_id}/records", {
      path: pathOf(dataset),
      query: { ...query, page, limit: query.limit - rows.length },
      signal,
    });
    for (const record of reply.records) {
      const draft = { id: record.dataset_record_id, base: textsOf(record), version: reply.version, typed: {} };
      rows.push({ record, draft });
    }
    page = reply.next_page;
  }
  return rows;
}
