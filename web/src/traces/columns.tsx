import type { Api } from "../api/client";
import { Badge, Time } from "../ui/controls";
import { cost, count, duration, plural } from "../ui/format";
import type { Column } from "../ui/Grid";
import { Judgements } from "./Judgements";

export type Summary = Api["TraceSummary"];

function costOf({ cost: dollars, unpriced_calls: unpriced }: Summary) {
  if (!unpriced) return dollars !== null && cost(dollars);
  return (
    <span className="muted" title={`${plural(unpriced, "call")} with no price`}>
      {dollars === null ? "No price" : `≥ ${cost(dollars)}`}
    </span>
  );
}

const clipped = (text: string | undefined, tone = "muted") => (
  <span className={`clip ${tone}`} title={text}>
    {text}
  </span>
);

/** The id of a column that can be sorted is the name by which the server sorts. */
export const columnsOf = (open: (trace: Summary) => void): Column<Summary>[] => [
  {
    id: "time",
    title: "Time",
    width: 80,
    cell: (trace) => (
      <span className="muted clip">
        <Time value={trace.start_time} />
      </span>
    ),
  },
  {
    id: "question",
    title: "Request",
    width: 160,
    grow: 3,
    cell: (trace) => (
      <>
        {trace.run_id && <Badge title="Made by an evaluation run">Run</Badge>}
        <button type="button" className="clip" onClick={() => open(trace)}>
          {trace.question || trace.name || trace.trace_id}
        </button>
      </>
    ),
  },
  { id: "answer", title: "Response", width: 130, grow: 3, cell: (trace) => clipped(trace.answer) },
  {
    id: "error",
    title: "Error",
    width: 100,
    grow: 1,
    cell: (trace) => trace.error && clipped(trace.error_message || "Error", "danger"),
  },
  { id: "user", title: "User", width: 84, grow: 1, cell: (trace) => clipped(trace.user_id) },
  {
    id: "assessments",
    title: "Assessments",
    width: 140,
    grow: 3,
    cell: (trace) => <Judgements of={trace} kinds={["feedback", "reviews", "scores"]} />,
  },
  { id: "model", title: "Model", width: 100, grow: 1, cell: (trace) => clipped(trace.model) },
  {
    id: "latency_ms",
    title: "Latency",
    width: 84,
    numeric: true,
    sortable: "descending first",
    cell: (trace) => duration(trace.latency_ms),
  },
  {
    id: "tokens",
    title: "Tokens",
    width: 80,
    numeric: true,
    sortable: "descending first",
    cell: ({ input_tokens: sent, output_tokens: received }) =>
      (sent ?? received) !== null && count((sent ?? 0) + (received ?? 0)),
  },
  {
    id: "cost",
    title: "Cost",
    width: 104,
    numeric: true,
    sortable: "descending first",
    cell: costOf,
  },
];
