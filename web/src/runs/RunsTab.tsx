import { GitCompareArrows, Play, X } from "lucide-react";
import { Link, Navigate, useNavigate } from "react-router";
import { useFlows } from "../flows/queries";
import { useExperiment } from "../shell/ExperimentPage";
import { flowUrl, runUrl } from "../shell/links";
import { Badge, Button, Time } from "../ui/controls";
import { useUrlState } from "../ui/hooks";
import { useSelection } from "../ui/selection";
import { Empty, Loaded, ShowMore } from "../ui/states";
import { Table } from "../ui/Table";
import { comparing, MOST_CANDIDATES } from "./compare/reports";
import { FilterBox } from "./FilterBox";
import { dataOf, Progress, score, Status } from "./parts";
import { Commit, selectionOf } from "./Provenance";
import { FLOW_TAG, type Run, useRuns } from "./queries";
import { RunActions } from "./RunActions";

const METRICS_SHOWN = 2;

function RunRow({ run, base, ticked, onTick }: { run: Run; base?: Run; ticked: boolean; onTick: () => void }) {
  const metrics = Object.entries(run.metrics ?? {});
  const kind = run.base_run_id ? `Evaluates ${base?.name ?? "a run"}` : run.flow?.name !== run.name && run.flow?.name;
  const facts = [kind, dataOf(run), selectionOf(run)].filter(Boolean).join(" · ");
  return (
    <tr>
      <td>
        <span className="row run-name">
          <input type="checkbox" aria-label={`Select ${run.name}`} checked={ticked} onChange={onTick} />
          <span className="column">
            <Link className="clip" to={runUrl(useExperiment(), run.run_id)}>
              <strong>{run.name}</strong>
            </Link>
            <span className="hint clip" title={facts}>
              {facts}
            </span>
            {run.provenance?.git_commit && (
              <span className="hint clip">
                <Commit run={run} />
              </span>
            )}
          </span>
        </span>
      </td>
      <td>
        <Status status={run.status} />
      </td>
      <td>
        <Progress run={run} />
      </td>
      <td>
        <span className="row wraps">
          {metrics.slice(0, METRICS_SHOWN).map(([name, value]) => (
            <Badge key={name}>
              <span className="muted">{name}</span> {score(value)}
            </Badge>
          ))}
          {metrics.length > METRICS_SHOWN && <span className="hint">+{metrics.length - METRICS_SHOWN}</span>}
        </span>
      </td>
      <td className="muted">
        <Time value={run.start_time} />
      </td>
      <td className="numeric">
        <RunActions run={run} variant="quiet" />
      </td>
    </tr>
  );
}

/** With `flow` in the URL it lists that flow's runs, and with `latest` too it opens the newest. */
export function RunsTab() {
  const experiment = useExperiment();
  const navigate = useNavigate();
  const [params, setParams] = useUrlState();
  const [flowId, filter] = [params.get("flow"), params.get("filter") ?? undefined];
  const flow = useFlows().data?.find((each) => each.flow_id === flowId);
  // A flow belongs to no experiment, so its runs are those of all of them.
  const runs = useRuns({ filter, ...(flowId ? { tag: [`${FLOW_TAG}=${flowId}`] } : { experiment: experiment.name }) });
  const selection = useSelection((run: Run) => run.run_id, `${flowId} ${filter}`);
  const oldestFirst = [...selection.rows.values()].sort((a, b) => Date.parse(a.start_time) - Date.parse(b.start_time));
  const mayCompare = oldestFirst.length >= 2 && oldestFirst.length <= MOST_CANDIDATES + 1;
  const latest = params.has("latest") && runs.isFetchedAfterMount && runs.data?.[0];
  if (latest) return <Navigate to={runUrl(experiment, latest.run_id)} replace />;
  return (
    <>
      <div className="bar">
        {flowId && (
          <Button aria-pressed icon={X} title="Show all runs" onClick={() => setParams({ flow: null, latest: null })}>
            Runs of {flow?.name ?? "one flow"}
          </Button>
        )}
        <FilterBox example="status = 'completed' AND metrics.accuracy < 0.9" />
        {!mayCompare && <span className="hint">Tick 2 to {MOST_CANDIDATES + 1} runs to compare them</span>}
        <Button
          icon={GitCompareArrows}
          disabled={!mayCompare}
          onClick={() => void navigate(`compare?${comparing(oldestFirst.map((run) => run.run_id))}`)}
        >
          Compare
        </Button>
      </div>
      <Loaded query={runs}>
        {(all) =>
          all.length === 0 ? (
            <Empty icon={Play} title={filter ? "No run matches" : "No runs yet"}>
              Open a <Link to={flowUrl(experiment, flowId ?? "")}>flow</Link> and press Evaluate, or call{" "}
              <code>evalog.evaluate</code> from Python.
            </Empty>
          ) : (
            <Table headings={["Run", "Status", "Lines", "Metrics", "Started", ""]} footer={<ShowMore query={runs} />}>
              {all.map((run) => (
                <RunRow
                  key={run.run_id}
                  run={run}
                  base={all.find((each) => each.run_id === run.base_run_id)}
                  ticked={selection.rows.has(run.run_id)}
                  onTick={() => selection.set([run], !selection.rows.has(run.run_id))}
                />
              ))}
            </Table>
          )
        }
      </Loaded>
    </>
  );
}
