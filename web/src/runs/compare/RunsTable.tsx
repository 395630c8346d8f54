import { Link } from "react-router";
import type { Api } from "../../api/client";
import { Badge, Button } from "../../ui/controls";
import { cost, count, duration, plural } from "../../ui/format";
import { Table } from "../../ui/Table";

type Compared = Api["ComparedRun"];

const FIGURES = ["Lines", "Cost", "Tokens", "Latency", "Scorers’ cost"];

function Cost({ usage }: { usage: Compared["usage"] }) {
  return (
    <>
      {usage?.cost != null ? cost(usage.cost) : "—"}
      {usage?.unpriced_calls ? <div className="hint">{plural(usage.unpriced_calls, "call")} with no price</div> : null}
    </>
  );
}

function RunRow({ run, onMakeBaseline }: { run: Compared; onMakeBaseline?: () => void }) {
  const { usage, latency } = run;
  const { completed = 0, failed = 0, skipped = 0 } = run.counts;
  const facts = [run.evaluation && `scored by ${run.evaluation}`, run.data, run.git_commit, ...(usage?.models ?? [])];
  return (
    <tr>
      <td>
        <span className="row">
          <Link to={run.url}>
            <strong>{run.label}</strong>
          </Link>
          {onMakeBaseline ? (
            <Button variant="quiet" aria-label={`Make ${run.label} the baseline`} onClick={onMakeBaseline}>
              Make baseline
            </Button>
          ) : (
            <Badge tone="accent">Baseline</Badge>
          )}
        </span>
        <div className="hint">{facts.filter(Boolean).join(" · ")}</div>
      </td>
      <td className="numeric" data-title="Lines">
        {count(completed + failed + skipped)}
        {failed > 0 && <div className="hint danger">{count(failed)} failed</div>}
        {skipped > 0 && <div className="hint">{count(skipped)} skipped</div>}
      </td>
      <td className="numeric" data-title="Cost">
        <Cost usage={usage} />
      </td>
      <td className="numeric" data-title="Tokens">
        {usage ? count((usage.input_tokens ?? 0) + (usage.output_tokens ?? 0)) : "—"}
      </td>
      <td
        className="numeric"
        data-title="Latency"
        title={latency ? `The median of ${plural(latency.lines, "line")}` : ""}
      >
        {latency ? duration(latency.median_ms) : "—"}
        {latency && <div className="hint">p95 {duration(latency.p95_ms)}</div>}
      </td>
      <td className="numeric" data-title="Scorers’ cost">
        <Cost usage={run.scorer_usage} />
      </td>
    </tr>
  );
}

/** What each run spent. The first is the baseline. */
export function RunsTable({ runs, onMakeBaseline }: { runs: Compared[]; onMakeBaseline: (index: number) => void }) {
  return (
    <section aria-label="Compared runs">
      <Table cards headings={["Run", ...FIGURES]} numeric={FIGURES}>
        {runs.map((run, index) => (
          <RunRow key={index} run={run} onMakeBaseline={index ? () => onMakeBaseline(index) : undefined} />
        ))}
      </Table>
    </section>
  );
}
