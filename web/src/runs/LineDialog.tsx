import { useQuery } from "@tanstack/react-query";
import { api } from "../api/client";
import { exact } from "../json/exact";
import { JsonView } from "../json/JsonView";
import { Button, Section } from "../ui/controls";
import { Dialog } from "../ui/Dialog";
import { duration } from "../ui/format";
import { useUrlState } from "../ui/hooks";
import { Loaded } from "../ui/states";
import { Status, Verdict } from "./parts";
import { useOpenRun } from "./RunPage";

/** All of one line, with what every evaluation made of it. */
export function LineDialog({ number }: { number: number }) {
  const { run, evaluations } = useOpenRun();
  const [, setParams] = useUrlState();
  const query = { start: number, limit: 1, evaluation: ["all"] };
  const page = useQuery({
    queryKey: ["line", run.run_id, number],
    queryFn: () => api.get("/runs/{run_id}/lines", { path: { run_id: run.run_id }, query }),
  });
  const line = page.data?.lines.find((each) => each.number === number);
  const subtitle = line && (
    <>
      <Status status={line.status} /> {duration(line.duration_ms ?? 0)}
      {(run.trials ?? 1) > 1 && ` · trial ${line.trial ?? 0}`}
      {line.trace_id && <Button onClick={() => setParams({ line: null, trace: line.trace_id! })}>Open trace</Button>}
    </>
  );
  return (
    <Dialog title={`Line ${number}`} subtitle={subtitle} size="medium" onClose={() => setParams({ line: null })}>
      <Loaded query={page}>
        {() =>
          line ? (
            <div className="dialog-body">
              <Section title="Inputs">
                <JsonView json={exact(line, "inputs")} />
              </Section>
              <Section title={line.error ? "Error" : "Outputs"}>
                <Verdict line={line} />
              </Section>
              {Object.entries(line.evaluations ?? {}).map(([id, verdict]) => (
                <Section key={id} title={evaluations.find((each) => each.run_id === id)?.name ?? "Evaluation"}>
                  <Verdict line={verdict} />
                </Section>
              ))}
              <details>
                <summary>The row that it was made from</summary>
                <JsonView json={exact(line, "data")} />
              </details>
            </div>
          ) : (
            <p className="dialog-body muted">The run has no such line.</p>
          )
        }
      </Loaded>
    </Dialog>
  );
}
