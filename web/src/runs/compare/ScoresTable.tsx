import type { Api } from "../../api/client";
import { Badge, type Tone } from "../../ui/controls";
import { count, plural } from "../../ui/format";
import { useUrlState } from "../../ui/hooks";
import { Table } from "../../ui/Table";
import { score, signed } from "../parts";
import { type Report, sliceLabel } from "./reports";

type Compared = Api["ScoreComparison"];
/** `slice` is the tag's value, in a table of slices. */
type Row = { name: string; report: Report; compared: Compared; slice?: string };

const FIGURES = ["Lost", "Baseline", "Candidate", "Difference", "95% interval", "Better", "Worse"];
const TONES: Record<string, Tone> = {
  regressed: "danger",
  "lost scores": "danger",
  "scorer changed": "warning",
  improved: "success",
};

function Verdict({ compared: { verdict, possible_drop, direction } }: { compared: Compared }) {
  if (!verdict) return <span className="hint">None, as it states no direction</span>;
  return (
    <>
      <Badge tone={TONES[verdict]}>{verdict.charAt(0).toUpperCase() + verdict.slice(1)}</Badge>
      {verdict === "no clear change" && Boolean(possible_drop) && (
        <div className="hint">
          A {direction === "higher" ? "drop" : "rise"} of up to {score(possible_drop)} could have been missed
        </div>
      )}
    </>
  );
}

function ScoreRow({ row: { name, report, compared, slice }, named }: { row: Row; named: boolean }) {
  const [params, setParams] = useUrlState();
  // An empty parameter would be dropped from the URL, and "" is the slice of the records that lack the tag.
  const choice = { score: name, slice: slice === undefined ? null : `=${slice}` };
  const shown = report.candidate.app_run_id;
  const isChosen =
    params.get("score") === name && params.get("slice") === choice.slice && (params.get("shown") ?? shown) === shown;
  const hasVerdict = compared.verdict && compared.verdict !== "scorer changed";
  const figures = [
    <strong key="lost" className={compared.lost ? "danger" : "faint"}>
      {count(compared.lost)}
    </strong>,
    score(compared.baseline_mean),
    score(compared.candidate_mean),
    <>
      <strong>{signed(compared.difference ?? null)}</strong>
      <div className="hint">{plural(compared.pairs, "pair")}</div>
    </>,
    compared.low == null ? "—" : `${signed(compared.low)} to ${signed(compared.high ?? null)}`,
    hasVerdict ? count(compared.better ?? 0) : "—",
    hasVerdict ? count(compared.worse ?? 0) : "—",
  ];
  return (
    <tr aria-selected={isChosen}>
      <td>
        <button
          type="button"
          className="link"
          title="List its changed records"
          onClick={() => setParams({ ...choice, shown })}
        >
          {slice !== undefined && `${sliceLabel(slice)}: `}
          {name}
        </button>
        {named && <div className="hint">{report.candidate.label}</div>}
      </td>
      {FIGURES.map((title, index) => (
        <td key={title} className="numeric" data-title={title}>
          {figures[index]}
        </td>
      ))}
      <td>
        <Verdict compared={compared} />
      </td>
    </tr>
  );
}

/** A row for each score and candidate. Scores that some line lost come first. */
function rowsOf(reports: Report[], slice?: string): Row[] {
  const rows = reports.flatMap((report) =>
    Object.entries(
      (slice === undefined ? report.scores : new Map(Object.entries(report.slices ?? {})).get(slice)) ?? {},
    ).map(([name, compared]) => ({ name, report, compared, slice })),
  );
  const byName = [...new Set(rows.map(({ name }) => name))].map((name) => rows.filter((row) => row.name === name));
  const isWhole = (group: Row[]) => Number(group.every(({ compared }) => !compared.lost));
  return byName.sort((a, b) => isWhole(a) - isWhole(b)).flat();
}

function Rows({ heading, rows, reports }: { heading: string; rows: Row[]; reports: Report[] }) {
  return (
    <Table cards headings={[heading, ...FIGURES, "Verdict"]} numeric={FIGURES}>
      {rows.map((row, index) => (
        <ScoreRow key={index} row={row} named={reports.length > 1} />
      ))}
    </Table>
  );
}

export function ScoresTable({ reports }: { reports: Report[] }) {
  const rows = rowsOf(reports);
  if (rows.length === 0) return <p className="muted">These runs have no score in common.</p>;
  return <Rows heading="Score" rows={rows} reports={reports} />;
}

export function SlicesTable({ reports, by }: { reports: Report[]; by: string }) {
  const values = [...new Set(reports.flatMap((report) => Object.keys(report.slices ?? {})))].sort();
  return (
    <section className="stack scores" aria-label="Slices">
      <h2>By {by}</h2>
      <Rows heading="Slice and score" rows={values.flatMap((value) => rowsOf(reports, value))} reports={reports} />
    </section>
  );
}
