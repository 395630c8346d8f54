import { keepPreviousData, useInfiniteQuery, useQuery } from "@tanstack/react-query";
import { DatabaseZap, ListTree, Magnet } from "lucide-react";
import { useState } from "react";
import { useMayAddRecords } from "../access/queries";
import { api } from "../api/client";
import { POLL_MS } from "../api/queries";
import { RuleDialog } from "../rules/RuleDialog";
import { useExperiment } from "../shell/ExperimentPage";
import { Button } from "../ui/controls";
import { count, plural } from "../ui/format";
import { Grid } from "../ui/Grid";
import { useUrlFilter, useUrlState } from "../ui/hooks";
import { useSelection } from "../ui/selection";
import { Empty, Loading, Problem } from "../ui/states";
import { AddTracesDialog } from "./AddTracesDialog";
import { columnsOf, type Summary } from "./columns";
import { DroppedSpans } from "./DroppedSpans";
import { FilterInput } from "./FilterInput";
import { TimeRange, useTimeRange } from "./TimeRange";

const idOf = (trace: Summary) => trace.trace_id;

export function TracesTab() {
  const experiment = useExperiment();
  const [params, setParams] = useUrlState();
  const [filter, typing] = useUrlFilter();
  const includeRuns = params.has("runs");
  const sort = params.get("sort") ?? undefined;
  const query = { experiment: experiment.name, filter, include_runs: includeRuns, ...useTimeRange().bounds };
  const selection = useSelection(idOf, JSON.stringify(query));
  const [scrolled, setScrolled] = useState(false);
  const mayAdd = useMayAddRecords();
  const [adding, setAdding] = useState(false);
  // Rows must not move under someone who is reading further down, or ticking them.
  const live = !scrolled && selection.rows.size === 0;
  const refresh = { refetchInterval: live && POLL_MS, refetchOnWindowFocus: live, placeholderData: keepPreviousData };
  const list = useInfiniteQuery({
    queryKey: ["traces", query, sort],
    queryFn: ({ pageParam, signal }) => api.get("/traces", { query: { ...query, sort, page: pageParam }, signal }),
    initialPageParam: "",
    getNextPageParam: (page) => page.next_page,
    ...refresh,
  });
  const total = useQuery({
    queryKey: ["trace count", query],
    queryFn: ({ signal }) => api.get("/traces/count", { query, signal }),
    ...refresh,
  });
  const traces = list.data?.pages.flatMap((page) => page.traces) ?? [];
  const leftOut = total.data?.run_traces_left_out ?? 0;
  const open = (trace: Summary) => setParams({ trace: trace.trace_id });
  const onWindow = (first: number, end: number) => {
    setScrolled(first > 0);
    if (end > traces.length - 20 && list.hasNextPage) void list.fetchNextPage({ cancelRefetch: false });
  };
  const empty = list.isPending ? (
    <Loading />
  ) : (
    !list.error && (
      <Empty icon={ListTree} title={query.filter ? "No traces match" : "No traces in this time range"}>
        {leftOut > 0 ? (
          `Tick “Include runs” to see the ${plural(leftOut, "trace")} of evaluation runs.`
        ) : (
          <>
            Widen the time range, or point an OpenTelemetry exporter at <code>{location.origin}</code> with the service
            name <code>{experiment.name}</code>.
          </>
        )}
      </Empty>
    )
  );
  return (
    <>
      <div className="bar wraps">
        <FilterInput {...typing} />
        <TimeRange />
        <label className="row" title="Also list the traces that evaluation runs made">
          <input type="checkbox" checked={includeRuns} onChange={() => setParams({ runs: includeRuns ? null : 1 })} />
          Include runs
        </label>
        {mayAdd && (
          <Button icon={Magnet} onClick={() => setParams({ dialog: "rule" })}>
            Create rule
          </Button>
        )}
        {mayAdd && (
          <Button
            variant="primary"
            icon={DatabaseZap}
            disabled={selection.rows.size === 0}
            onClick={() => setAdding(true)}
          >
            Add to dataset{selection.rows.size > 0 && ` (${selection.rows.size})`}
          </Button>
        )}
      </div>
      <Problem error={list.error} />
      <DroppedSpans experiment={experiment.name} since={query.since} />
      <Grid
        key={JSON.stringify([query, sort])}
        label="Traces"
        columns={columnsOf(open)}
        count={traces.length}
        rowHeight={36}
        rowAt={(index) => traces[index]}
        idOf={idOf}
        onWindow={onWindow}
        onOpen={open}
        selection={mayAdd ? selection : undefined}
        sort={sort}
        onSort={(next) => setParams({ sort: next })}
        empty={empty}
      />
      <footer className="bar status">
        <span className="grow">
          {total.data && plural(total.data.count, "trace")}
          {leftOut > 0 && `, and ${count(leftOut)} of evaluation runs left out`}
        </span>
        {!list.error && (
          <span className={live ? "live" : undefined}>{live ? "Live" : "Paused while you scroll or select"}</span>
        )}
      </footer>
      {adding && (
        <AddTracesDialog
          traces={[...selection.rows.values()]}
          onAdded={selection.clear}
          onClose={() => setAdding(false)}
        />
      )}
      {params.get("dialog") === "rule" && mayAdd && (
        <RuleDialog filter={typing.value} onClose={() => setParams({ dialog: null })} />
      )}
    </>
  );
}
