import { keepPreviousData, useInfiniteQuery, useQuery } from "@tanstack/react-query";
import { DatabaseZap, ListTree, Magnet } from "lucide-react";
import { useState } from "react";
import { api, type Api } from "../api/client";
import { commit, describeCommit } from "../api/commits";
import { POLL_MS } from "../api/queries";
import { DatasetPicker } from "../datasets/DatasetPicker";
import { exact } from "../json/exact";
import { members, plain } from "../json/text";
import { RuleDialog } from "../rules/RuleDialog";
import { useExperiment } from "../shell/ExperimentPage";
import { Badge, Button, Time } from "../ui/controls";
import { FormDialog } from "../ui/Dialog";
import { cost, count, duration, plural } from "../ui/format";
import { type Column, Grid } from "../ui/Grid";
import { useUrlFilter, useUrlState } from "../ui/hooks";
import { type Selection, useSelection } from "../ui/selection";
import { Empty, Loading, Problem } from "../ui/states";
import { DroppedSpans } from "./DroppedSpans";
import { FilterInput } from "./FilterInput";
import { TimeRange, useTimeRange } from "./TimeRange";

type Summary = Api["TraceSummary"];

const idOf = (trace: Summary) => trace.trace_id;

function Judgements({ trace }: { trace: Summary }) {
  const all = (["feedback", "scores"] as const).flatMap((kind) => members(exact(trace, kind)) ?? []);
  return all.map(([name, json], index) => (
    <Badge key={index} tone={json === "true" ? "success" : json === "false" ? "danger" : undefined}>
      {name}: {plain(json)}
    </Badge>
  ));
}

const columnsOf = (open: (trace: Summary) => void): Column<Summary>[] => [
  {
    id: "time",
    title: "Time",
    width: 90,
    cell: (trace) => (
      <span className="muted clip">
        <Time value={trace.start_time} />
      </span>
    ),
  },
  {
    id: "question",
    title: "Request",
    width: 220,
    grow: 3,
    cell: (trace) => (
      <button type="button" className="clip" onClick={() => open(trace)}>
        {trace.question || trace.name || trace.trace_id}
      </button>
    ),
  },
  {
    id: "answer",
    title: "Response",
    width: 220,
    grow: 3,
    cell: (trace) => (
      <>
        {trace.error && <Badge tone="danger">Error</Badge>}
        {trace.run_id && <Badge>Evaluation</Badge>}
        <span className="clip muted">{trace.answer}</span>
      </>
    ),
  },
  { id: "feedback", title: "Feedback and scores", width: 170, grow: 1, cell: (trace) => <Judgements trace={trace} /> },
  { id: "model", title: "Model", width: 130, cell: (trace) => <span className="clip muted">{trace.model}</span> },
  { id: "latency", title: "Latency", width: 84, numeric: true, cell: (trace) => duration(trace.latency_ms) },
  {
    id: "tokens",
    title: "Tokens",
    width: 76,
    numeric: true,
    cell: ({ input_tokens: sent, output_tokens: received }) =>
      (sent ?? received) !== null && count((sent ?? 0) + (received ?? 0)),
  },
  { id: "cost", title: "Cost", width: 84, numeric: true, cell: (trace) => trace.cost !== null && cost(trace.cost) },
];

function AddTracesDialog({ selection, onClose }: { selection: Selection<Summary>; onClose: () => void }) {
  const [traceIds] = useState([...selection.rows.keys()]);
  const [datasetId, setDatasetId] = useState("");
  const traces = plural(traceIds.length, "trace");
  const add = async () => {
    const edits = traceIds.map((trace_id) => ({ op: "trace" as const, source: { trace: { trace_id } } }));
    const version = await commit(datasetId, { edits, message: `Add ${traces}` });
    selection.clear();
    return describeCommit(version);
  };
  return (
    <FormDialog title={`Add ${traces} to a dataset`} submitLabel="Add" onSubmit={add} onClose={onClose}>
      <DatasetPicker value={datasetId} onChange={setDatasetId} />
      <p className="muted">
        Each becomes a record, with its expectations. Personal data and secrets are redacted first.
      </p>
    </FormDialog>
  );
}

export function TracesTab() {
  const experiment = useExperiment();
  const [params, setParams] = useUrlState();
  const [filter, typing] = useUrlFilter();
  const query = { experiment: experiment.name, filter, ...useTimeRange().bounds };
  const selection = useSelection(idOf, JSON.stringify(query));
  const [scrolled, setScrolled] = useState(false);
  const [adding, setAdding] = useState(false);
  // Rows must not move under someone who is reading further down, or ticking them.
  const live = !scrolled && selection.rows.size === 0;
  const refresh = { refetchInterval: live && POLL_MS, refetchOnWindowFocus: live, placeholderData: keepPreviousData };
  const list = useInfiniteQuery({
    queryKey: ["traces", query],
    queryFn: ({ pageParam, signal }) => api.get("/traces", { query: { ...query, page: pageParam }, signal }),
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
        Widen the time range, or point an OpenTelemetry exporter at <code>{location.origin}</code> with the service name{" "}
        <code>{experiment.name}</code>.
      </Empty>
    )
  );
  return (
    <>
      <div className="bar wraps">
        <FilterInput {...typing} />
        <TimeRange />
        <Button icon={Magnet} onClick={() => setParams({ dialog: "rule" })}>
          Create rule
        </Button>
        <Button
          variant="primary"
          icon={DatabaseZap}
          disabled={selection.rows.size === 0}
          onClick={() => setAdding(true)}
        >
          Add to dataset{selection.rows.size > 0 && ` (${selection.rows.size})`}
        </Button>
      </div>
      <Problem error={list.error} />
      <DroppedSpans experiment={experiment.name} since={query.since} />
      <Grid
        key={JSON.stringify(query)}
        label="Traces"
        columns={columnsOf(open)}
        count={traces.length}
        rowHeight={36}
        rowAt={(index) => traces[index]}
        idOf={idOf}
        onWindow={onWindow}
        onOpen={open}
        selection={selection}
        empty={empty}
      />
      <footer className="bar status">
        <span className="grow">{total.data && plural(total.data.count, "trace")}</span>
        {!list.error && (
          <span className={live ? "live" : undefined}>{live ? "Live" : "Paused while you scroll or select"}</span>
        )}
      </footer>
      {adding && <AddTracesDialog selection={selection} onClose={() => setAdding(false)} />}
      {params.get("dialog") === "rule" && (
        <RuleDialog filter={typing.value} onClose={() => setParams({ dialog: null })} />
      )}
    </>
  );
}
