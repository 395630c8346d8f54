import { keepPreviousData, queryOptions, useInfiniteQuery, useQuery } from "@tanstack/react-query";
import { api, type Api } from "../api/client";
import { POLL_MS } from "../api/queries";

export type Run = Api["RunInfo"];

export const FLOW_TAG = "evalog.flow";
export const VERSION_TAG = "evalog.flow_version";
export const PROBLEM_TAG = "evalog.problem";

const LIVE_MS = 700;
const paceFor = (runs: (Run | undefined)[] = []) => (runs.some((run) => run?.status === "running") ? LIVE_MS : POLL_MS);

export const runQuery = (run_id: string) =>
  queryOptions({
    queryKey: ["run", run_id],
    queryFn: () => api.get("/runs/{run_id}", { path: { run_id } }),
    refetchInterval: ({ state }) => paceFor([state.data]),
  });

export const useRun = (run_id: string) => useQuery(runQuery(run_id));

/** Newest first. */
export const useRuns = (query: { experiment?: string; base?: string; tag?: string[]; filter?: string }) =>
  useInfiniteQuery({
    queryKey: ["runs", query],
    queryFn: ({ pageParam }) => api.get("/runs", { query: { ...query, page: pageParam, limit: 50 } }),
    initialPageParam: "",
    getNextPageParam: (page) => page.next_page,
    select: ({ pages }) => pages.flatMap((page) => page.runs),
    refetchInterval: ({ state }) => paceFor(state.data?.pages.flatMap((page) => page.runs)),
  });

export function countsOf(run: Run) {
  const { completed = 0, failed = 0, skipped = 0 } = run.counts ?? {};
  const finished = completed + failed + skipped;
  return { completed, failed, skipped, finished, planned: run.planned_lines ?? finished };
}

/** Options for a query about these runs' lines: it polls while one is running, and reads again when that ends. */
export function following(runs: Run[], ...key: unknown[]) {
  const isRunning = (run: Run) => run.status === "running";
  return {
    queryKey: [...key, runs.map((run) => [run.run_id, isRunning(run) || run.update_time])],
    refetchInterval: runs.some(isRunning) && LIVE_MS,
    placeholderData: keepPreviousData,
  };
}

export const useStatistics = (run: Run) =>
  useQuery({
    ...following([run], "run statistics"),
    queryFn: () => api.get("/runs/{run_id}/statistics", { path: { run_id: run.run_id } }),
  });
