import { ChartColumn } from "lucide-react";
import { Link } from "react-router";
import type { Api } from "../api/client";
import { useExperiment } from "../shell/ExperimentPage";
import { runUrl } from "../shell/links";
import { Facts } from "../ui/controls";
import { count, plural } from "../ui/format";
import { Empty, Problem } from "../ui/states";
import { score, Status } from "./parts";
import { countsOf, type Run, useStatistics } from "./queries";
import { useOpenRun } from "./RunPage";

// As many as the server makes.
const BUCKETS = 20;

const coverage = ({ completed = 0, failed = 0, skipped = 0 }: Api["LineCounts"], planned: number) =>
  `${count(completed)} of ${count(planned)} scored, ${count(failed)} failed, ${count(skipped)} skipped`;

/** Each bar stands where its values lie between the lowest and the highest, so gaps show. */
function Distribution({ statistics: { distribution, min, max } }: { statistics: Api["ScoreStatistics"] }) {
  const tallest = Math.max(...distribution.map((bucket) => bucket.count));
  return (
    <div className="distribution">
      <ul aria-label="Distribution">
        {distribution.map(({ low, high, count: lines }) => {
          const label = `${low === high ? score(low) : `${score(low)} to ${score(high)}`}: ${plural(lines, "line")}`;
          const place = Math.min(BUCKETS - 1, Math.floor((max > min ? (low - min) / (max - min) : 0.5) * BUCKETS));
          const style = { gridColumn: place + 1, height: `${(100 * lines) / tallest}%` };
          return (
            <li key={low} title={label} aria-label={label} style={style}>
              {distribution.length <= BUCKETS / 3 && <span className="hint">{count(lines)}</span>}
            </li>
          );
        })}
      </ul>
      <div className="row hint">
        <span>{score(min)}</span>
        {max > min && <span>{score(max)}</span>}
      </div>
    </div>
  );
}

function Flipped({ statistics: { flipped, flipped_records, records } }: { statistics: Api["ScoreStatistics"] }) {
  return (
    <details>
      <summary>
        Trials disagree in {count(flipped)} of {plural(records, "record")}
      </summary>
      {flipped_records.length < flipped && (
        <p className="hint">The {count(flipped_records.length)} that differ most are listed.</p>
      )}
      <table className="table">
        <thead>
          <tr>
            <th>Record</th>
            <th>Lines</th>
            <th>Scores</th>
          </tr>
        </thead>
        <tbody>
          {flipped_records.map(({ record_id, numbers, values }) => (
            <tr key={numbers[0]}>
              <td className="clip">{record_id ?? "—"}</td>
              <td>{numbers.join(", ")}</td>
              <td>{values.map((value) => score(value)).join(", ")}</td>
            </tr>
          ))}
        </tbody>
      </table>
    </details>
  );
}

function ScoreCard({ name, statistics, run }: { name: string; statistics: Api["ScoreStatistics"]; run: Run }) {
  const { mean, median, stddev, low, high, direction, records, clusters } = statistics;
  const counts = run.scorer_counts?.[name];
  const facts = {
    Mean: score(mean),
    "95% interval": low !== null && `${score(low)} to ${score(high)}`,
    Median: score(median),
    Deviation: stddev !== null && score(stddev),
    Records: records < statistics.count && `${count(records)}, with their trials averaged`,
    "Counted as": clusters < records && plural(clusters, "conversation"),
  };
  return (
    <section className="card stack" aria-label={`Score ${name}`}>
      <div className="row">
        <strong className="grow clip">{name}</strong>
        <span className="hint">
          {counts ? coverage(counts, countsOf(run).planned) : plural(statistics.count, "line")} ·{" "}
          {statistics.direction_assumed ? "no direction is stated" : `${direction} is better`}
        </span>
      </div>
      <div className="fields">
        <Facts facts={facts} />
        <Distribution statistics={statistics} />
      </div>
      {statistics.flipped > 0 && <Flipped statistics={statistics} />}
    </section>
  );
}

function RunMetrics({ run, linked }: { run: Run; linked?: boolean }) {
  const experiment = useExperiment();
  const statistics = useStatistics(run);
  const counts = countsOf(run);
  const byVariant = Object.entries(run.variant_metrics ?? {}).flatMap(([name, values]) =>
    Object.entries(values).map(([variant, value]) => [`${name} (${variant})`, value] as const),
  );
  return (
    <section className="stack" aria-label={run.name}>
      <div className="row">
        <h2 className="clip">{linked ? <Link to={runUrl(experiment, run.run_id)}>{run.name}</Link> : run.name}</h2>
        {linked && <Status status={run.status} />}
        <span className={counts.failed ? "danger" : "muted"}>{coverage(counts, counts.planned)}</span>
      </div>
      <Problem error={statistics.error ?? (linked && run.error ? { message: run.error } : null)} />
      <dl className="metric-tiles">
        {[...Object.entries(run.metrics ?? {}), ...byVariant].map(([name, value]) => (
          <div key={name} className="card">
            <dt className="hint clip">{name}</dt>
            <dd className="numeric" title={String(value)}>
              {value === null ? "NaN" : score(value)}
            </dd>
          </div>
        ))}
      </dl>
      <div className="score-cards">
        {Object.entries(statistics.data ?? {}).map(([name, each]) => (
          <ScoreCard key={name} name={name} statistics={each} run={run} />
        ))}
      </div>
    </section>
  );
}

export function MetricsView() {
  const { run, evaluations } = useOpenRun();
  const scores = useStatistics(run).data;
  const hasNone = scores && Object.keys({ ...scores, ...run.metrics }).length === 0;
  if (hasNone && evaluations.length === 0) {
    return (
      <Empty icon={ChartColumn} title="No metrics yet">
        This run has logged no metrics and has no scores. Press Evaluate to score its outputs.
      </Empty>
    );
  }
  return (
    <div className="grow scrolls run-metrics">
      {!hasNone && <RunMetrics run={run} />}
      {evaluations.map((each) => (
        <RunMetrics key={each.run_id} run={each} linked />
      ))}
    </div>
  );
}
