import { useMutation } from "@tanstack/react-query";
import { api } from "../../api/client";
import { exact } from "../../json/exact";
import { JsonView } from "../../json/JsonView";
import { Status } from "../../runs/parts";
import { bind, Button, Field, Section } from "../../ui/controls";
import { Dialog } from "../../ui/Dialog";
import { duration } from "../../ui/format";
import { Problem } from "../../ui/states";
import { useStored } from "../../ui/stored";
import { openDag } from "./dag";
import type { Draft } from "./draft";

const NOTHING: Record<string, string> = {};

/** Runs one line through the flow as it is in the editor, saved or not. */
export function TestDialog({ flowId, draft, onClose }: { flowId: string; draft: Draft; onClose: () => void }) {
  const dag = openDag(draft);
  const [values, setValues] = useStored(`flow test.${flowId}`, NOTHING, "tab");
  const names = dag.keys("inputs");
  const fallback = (name: string) =>
    dag.text("inputs", name, "default") || (dag.get("inputs", name, "optional") ? "Optional" : "");
  const test = useMutation({
    mutationFn: () => {
      const given = names.filter((name) => values[name] || !fallback(name));
      const inputs = Object.fromEntries(given.map((name) => [name, values[name] ?? ""]));
      return api.post("/flows/test", { body: { content: draft.content, inputs } });
    },
  });
  const result = test.data;
  return (
    <Dialog title="Test on one line" subtitle="Nothing is stored" size="medium" onClose={onClose}>
      <form
        // The values are kept for the next test, so closing has nothing to ask about.
        onInput={(event) => event.stopPropagation()}
        onSubmit={(event) => {
          event.preventDefault();
          test.mutate();
        }}
      >
        <div className="dialog-body">
          {names.map((name, index) => (
            <Field key={name} label={name} hint={dag.text("inputs", name, "description")}>
              <textarea
                autoFocus={index === 0}
                placeholder={fallback(name)}
                {...bind(values[name] ?? "", (text) => setValues({ ...values, [name]: text }))}
              />
            </Field>
          ))}
          {result && (
            <Section title="Result">
              <div className="row hint">
                <Status status={result.status} /> {duration(result.duration_ms)}
              </div>
              {result.error && <pre className="code danger">{result.error}</pre>}
              <div className="fields">
                {(["outputs", "metrics"] as const).map((part) => (
                  <div key={part} className="card stack">
                    <h3>{part === "outputs" ? "Outputs" : "Metrics"}</h3>
                    <JsonView json={exact(result, part)} />
                  </div>
                ))}
              </div>
            </Section>
          )}
        </div>
        <Problem error={test.error} />
        <footer>
          <Button type="submit" variant="primary" disabled={test.isPending} aria-busy={test.isPending}>
            Run test
          </Button>
        </footer>
      </form>
    </Dialog>
  );
}
