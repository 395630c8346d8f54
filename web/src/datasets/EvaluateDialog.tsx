import { useQuery } from "@tanstack/react-query";
import { fetchRows } from "../records/fetchRows";
import { CopyButton } from "../ui/controls";
import { Dialog } from "../ui/Dialog";
import { useUrlState } from "../ui/hooks";
import { Loaded } from "../ui/states";
import type { DatasetDialogProps } from "./DetailsDialog";

const STORED_OUTPUTS = `
# This scores the stored outputs. For fresh answers, add predict_fn=your_app.`;

const FRESH_OUTPUTS = `

def predict(**inputs):
    # Call your app here, with one record's inputs.
    return "Your app's answer"

`;

// A JSON string is also a Python string, whatever the name holds.
const snippetFor = (reference: string, hasOutputs: boolean) => `import os

import evalog

os.environ["EVALOG_URL"] = ${JSON.stringify(location.origin)}

dataset = evalog.get_dataset(${JSON.stringify(reference)})
${hasOutputs ? STORED_OUTPUTS : FRESH_OUTPUTS}
# The default scorers follow the expectations. For those that ask a model, add connection="NAME".
result = evalog.evaluate(data=dataset${hasOutputs ? "" : ", predict_fn=predict"})
print(result.metrics)
`;

function Snippet({ text }: { text: string }) {
  return (
    <>
      <div className="dialog-body">
        <p className="muted">Run this in a script or a notebook. The run records which version it used.</p>
        <pre className="code" tabIndex={0}>
          {text.split(/^( *#.*)$/m).map((part, index) => (
            <span key={index} className={index % 2 ? "muted" : undefined}>
              {part}
            </span>
          ))}
        </pre>
      </div>
      <footer>
        <CopyButton label="Copy the snippet" text={text}>
          Copy
        </CopyButton>
      </footer>
    </>
  );
}

export function EvaluateDialog({ dataset, onClose }: DatasetDialogProps) {
  const version = useUrlState()[0].get("version") ?? "";
  const hasOutputs = useQuery({
    queryKey: ["has outputs", dataset.dataset_id, version],
    queryFn: async () => (await fetchRows(dataset, { version, filter: "outputs IS NOT NULL", limit: 1 })).length > 0,
  });
  const reference = version ? `${dataset.name}@${version}` : dataset.name;
  return (
    <Dialog title="Run an evaluation" size="medium" onClose={onClose}>
      <Loaded query={hasOutputs}>{(stored) => <Snippet text={snippetFor(reference, stored)} />}</Loaded>
    </Dialog>
  );
}
