import { Play, Square } from "lucide-react";
import { useRef, useState } from "react";
import { useNavigate } from "react-router";
import { useRights } from "../access/queries";
import { api } from "../api/client";
import { TOAST_ERRORS, useAction } from "../api/queries";
import { useExperiment } from "../shell/ExperimentPage";
import { runUrl } from "../shell/links";
import { Button } from "../ui/controls";
import { FormDialog } from "../ui/Dialog";
import { plural } from "../ui/format";
import { countsOf, type Run } from "./queries";

function ResumeDialog({ run, onClose }: { run: Run; onClose: () => void }) {
  const experiment = useExperiment();
  const navigate = useNavigate();
  const started = useRef("");
  const isMine = useRights().is(run.created_by) && run.created_by_verified;
  const resume = async () => {
    const body = { trust: !isMine };
    started.current = (await api.post("/runs/{run_id}/resume", { path: { run_id: run.run_id }, body })).run_id;
  };
  return (
    <FormDialog
      title={`Resume ${run.name}?`}
      submitLabel={isMine ? "Resume" : "Trust and resume"}
      onSubmit={resume}
      onDone={() => void navigate(runUrl(experiment, started.current))}
      onClose={onClose}
    >
      <p className="muted">
        A new run keeps the {plural(countsOf(run).completed, "completed line")} and runs the others, with the same files
        and data. Evaluate it once it has ended.
      </p>
      {!isMine && (
        <p className="notice warning">
          It was started{" "}
          {run.created_by_verified
            ? `by ${run.created_by}`
            : `without a token, by someone who gave the name “${run.created_by}”`}
          . Its code will run on the server, with your rights and the stored connections.
        </p>
      )}
    </FormDialog>
  );
}

/** Cancel while a run is going; afterwards Resume, if it left lines undone. */
export function RunActions({ run, variant }: { run: Run; variant?: "quiet" }) {
  const [resuming, setResuming] = useState(false);
  const cancel = useAction(async () => {
    await api.post("/runs/{run_id}/cancel", { path: { run_id: run.run_id } });
  });
  const rights = useRights();
  if (!rights.has("write", { experiment: run.experiment ?? "" })) return null;
  if (run.status === "running") {
    return (
      <Button
        variant={variant}
        icon={Square}
        disabled={cancel.isPending}
        onClick={() => cancel.mutate(undefined, TOAST_ERRORS)}
      >
        Cancel
      </Button>
    );
  }
  if (!run.flow || !rights.onServer("run_code") || (run.status === "completed" && countsOf(run).failed === 0))
    return null;
  return (
    <>
      <Button variant={variant} icon={Play} onClick={() => setResuming(true)}>
        Resume
      </Button>
      {resuming && <ResumeDialog run={run} onClose={() => setResuming(false)} />}
    </>
  );
}
