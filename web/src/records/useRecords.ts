import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { api, type Api } from "../api/client";
import { pathOf } from "../api/commits";
import { IMMUTABLE } from "../api/queries";
import { useLoadedRange } from "../ui/useLoadedRange";
import { fetchRows, type RecordQuery } from "./fetchRows";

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
