import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { api, type Api } from "../api/client";
import { pathOf } from "../api/commits";
import { IMMUTABLE } from "../api/queries";
import { useLoadedRange } from "../ui/useLoadedRange";
import { type Row, textsOf } from "./drafts";

interface RecordQuery {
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

/** The records that match, loaded around the row given to `scrolledTo`. `dataset` is at the version to show. */
export function useRecords(dataset: Api["DatasetInfo"], { filter, search, sort }: Omit<RecordQuery, "version">) {
  const { offset, limit, scrolledTo } = useLoadedRange();
  const matching = { version: String(dataset.version), filter, search };
  const narrowed = Boolean(filter || search);
  const page = useQuery({
    queryKey: ["records", dataset.dataset_id, matching, sort, offset],
    queryFn: async ({ signal }) => ({
      offset,
      rows: await fetchRows(dataset, { ...matching, sort, offset, limit }, signal),
    }),
    placeholderData: keepPreviousData,
    ...IMMUTABLE,
  });
  const matches = useQuery({
    queryKey: ["record count", dataset.dataset_id, matching],
    queryFn: ({ signal }) =>
      api.get("/datasets/{dataset_id}/records/count", { path: pathOf(dataset), query: matching, signal }),
    enabled: narrowed,
    placeholderData: keepPreviousData,
    ...IMMUTABLE,
  });
  return {
    failed: [page, matches].find((query) => query.error),
    stale: page.isPlaceholderData || (narrowed && matches.isFetching),
    narrowed,
    total: narrowed ? (matches.data?.count ?? dataset.records) : dataset.records,
    sample: page.data?.rows[0],
    rowAt: (index: number) => page.data?.rows[index - page.data.offset],
    scrolledTo,
  };
}
