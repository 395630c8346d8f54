import { useMutation, useQuery } from "@tanstack/react-query";
import { ShieldCheck } from "lucide-react";
import { useState } from "react";
import { api, type Api } from "../api/client";
import { bind, Button, CopyButton, Field, Section, Time } from "../ui/controls";
import { Dialog } from "../ui/Dialog";
import { count, plural } from "../ui/format";
import { Loaded, Problem } from "../ui/states";
import { Table } from "../ui/Table";
import type { Run } from "./queries";

const ACTIONS = {
  start: "Started it",
  tags: "Changed tags",
  end: "Ended it",
  results: "Changed its results after the end",
};

function describeTag({ key, old, new: now }: Api["TagChange"]): string {
  if (now === null) return `${key} removed (was ${old})`;
  return old === null ? `${key}: ${now}` : `${key}: ${now} (was ${old})`;
}

function Verified({ result, expected }: { result: Api["RunVerification"]; expected: boolean }) {
  const erased = result.erased_lines > 0 ? `, ${count(result.erased_lines)} of them erased` : "";
  return (
    <p role="status" className={`notice ${result.seal ? "success" : "warning"}`}>
      The tables match the log: {plural(result.lines, "line")}
      {erased}. {expected && "The seal is the one that you expected."}
      {!result.seal && "With no seal, nothing shows that the run is as it ended."}
    </p>
  );
}

/** A run's seal, a way to verify it, and who did what to the run. */
export function AuditDialog({ run, onClose }: { run: Run; onClose: () => void }) {
  const path = { run_id: run.run_id };
  const [expected, setExpected] = useState("");
  const log = useQuery({
    queryKey: ["run log", run.run_id, run.update_time],
    queryFn: () => api.get("/runs/{run_id}/log", { path }),
  });
  const verify = useMutation({
    mutationFn: (expect: string | null) => api.post("/runs/{run_id}/verify", { path, body: { expect } }),
  });
  return (
    <Dialog title="Seal and history" size="medium" onClose={onClose}>
      {/* What is typed here is not worth asking about when the dialog closes. */}
      <div className="dialog-body" onInput={(event) => event.stopPropagation()}>
        {run.seal ? (
          <>
            <span className="row copyable">
              <span className="mono clip">{run.seal}</span>
              <CopyButton label="Copy the seal" text={run.seal} />
            </span>
            <Field label="Expected seal" hint="Optional. One that was kept elsewhere, such as in a release note.">
              <input className="mono" {...bind(expected, setExpected)} />
            </Field>
          </>
        ) : (
          <p>This run has no seal, since {run.no_seal_because}.</p>
        )}
        <div className="row">
          <Button icon={ShieldCheck} disabled={verify.isPending} onClick={() => verify.mutate(expected.trim() || null)}>
            Verify
          </Button>
        </div>
        <Problem error={verify.error} />
        {verify.data && <Verified result={verify.data} expected={verify.variables !== null} />}
        <Section title="History">
          <Loaded query={log}>
            {(entries) => (
              <Table headings={["When", "Who", "What"]}>
                {entries.map((entry, index) => (
                  <tr key={index}>
                    <td>
                      <Time value={entry.time} />
                    </td>
                    <td>
                      {entry.actor} {!entry.actor_verified && <span className="faint">(unverified)</span>}
                    </td>
                    <td>
                      {ACTIONS[entry.action]}
                      {entry.tags?.map((tag) => (
                        <div key={tag.key} className="hint">
                          {describeTag(tag)}
                        </div>
                      ))}
                    </td>
                  </tr>
                ))}
              </Table>
            )}
          </Loaded>
        </Section>
      </div>
    </Dialog>
  );
}
