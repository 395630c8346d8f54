import { ClipboardCheck, FileCheck, Lock, LockOpen } from "lucide-react";
import { Link, NavLink, Outlet, useOutletContext, useParams } from "react-router";
import { EvaluateWizard } from "../flows/wizard/EvaluateWizard";
import { useExperiment, useMayRun } from "../shell/ExperimentPage";
import { datasetUrl, flowUrl, runUrl } from "../shell/links";
import { Button, Time } from "../ui/controls";
import { sentence } from "../ui/format";
import { useUrlState } from "../ui/hooks";
import { Loaded, Problem } from "../ui/states";
import { AuditDialog } from "./AuditDialog";
import { EvidenceDialog } from "./EvidenceDialog";
import { dataOf, Progress, Status } from "./parts";
import { Provenance } from "./Provenance";
import { countsOf, FLOW_TAG, PROBLEM_TAG, type Run, useRun, useRuns, VERSION_TAG } from "./queries";
import { RunActions } from "./RunActions";

/** The run whose page is open, and the runs that evaluated it. */
export const useOpenRun = () => useOutletContext<{ run: Run; evaluations: Run[] }>();

function Lineage({ run }: { run: Run }) {
  const experiment = useExperiment();
  const { [FLOW_TAG]: flowId, [VERSION_TAG]: version } = run.tags ?? {};
  const { dataset, flow } = run;
  return (
    <div className="bar wraps run-lineage hint">
      <Progress run={run} />
      {flow && (
        <span>
          Flow{" "}
          {flowId ? (
            <Link to={`${flowUrl(experiment, flowId)}?version=${version}`}>{`${flow.name}@${version}`}</Link>
          ) : (
            flow.name
          )}{" "}
          {flow.variant}
        </span>
      )}
      {dataOf(run) && (
        <span>
          Data {dataset ? <Link to={datasetUrl(experiment, dataset.dataset_id)}>{dataOf(run)}</Link> : dataOf(run)}
        </span>
      )}
      <Provenance run={run} />
      {run.base_run_id && <Link to={runUrl(experiment, run.base_run_id)}>Evaluated run</Link>}
      {run.resumed_from && <Link to={runUrl(experiment, run.resumed_from)}>Earlier attempt</Link>}
      <span>
        Started <Time value={run.start_time} /> by {run.created_by}
      </span>
    </div>
  );
}

function OpenRun({ run }: { run: Run }) {
  const experiment = useExperiment();
  const [params, setParams] = useUrlState();
  const evaluations = useRuns({ base: run.run_id }).data ?? [];
  const mayRun = useMayRun();
  const problem = run.error ?? run.tags?.[PROBLEM_TAG];
  return (
    <>
      <div className="bar wraps">
        <Link to={runUrl(experiment)}>Runs</Link>
        <span className="faint">/</span>
        <h2 className="clip">{run.name}</h2>
        <Status status={run.status} />
        <nav className="segmented" aria-label="Run">
          <NavLink to="." end>
            Outputs
          </NavLink>
          <NavLink to="metrics">Metrics</NavLink>
        </nav>
        <span className="grow" />
        <Button variant="quiet" icon={run.seal ? Lock : LockOpen} onClick={() => setParams({ dialog: "audit" })}>
          {run.seal ? "Sealed" : "No seal"}
        </Button>
        {run.status !== "running" && (
          <Button variant="quiet" icon={FileCheck} onClick={() => setParams({ dialog: "evidence" })}>
            Evidence
          </Button>
        )}
        <RunActions run={run} />
        {mayRun && (
          <Button
            variant="primary"
            icon={ClipboardCheck}
            disabled={run.status === "running" || countsOf(run).completed === 0}
            onClick={() => setParams({ dialog: "evaluate" })}
          >
            Evaluate
          </Button>
        )}
      </div>
      <Lineage run={run} />
      <Problem error={problem ? { message: problem } : null} />
      {run.warnings?.map((warning) => (
        <p key={warning} className="notice warning">
          {sentence(warning)}
        </p>
      ))}
      <Outlet context={{ run, evaluations }} />
      {params.get("dialog") === "audit" && <AuditDialog run={run} onClose={() => setParams({ dialog: null })} />}
      {params.get("dialog") === "evidence" && <EvidenceDialog run={run} onClose={() => setParams({ dialog: null })} />}
      {params.get("dialog") === "evaluate" && mayRun && (
        <EvaluateWizard run={run} onClose={() => setParams({ dialog: null })} />
      )}
    </>
  );
}

export function RunPage() {
  const { runId = "" } = useParams();
  return <Loaded query={useRun(runId)}>{(run) => <OpenRun key={run.run_id} run={run} />}</Loaded>;
}
