import { CopyButton } from "../ui/controls";
import { Dialog } from "../ui/Dialog";
import { useUrlState } from "../ui/hooks";
import type { DatasetDialogProps } from "./DetailsDialog";

// A JSON string is also a Python string, whatever the name holds.
const snippetFor = (reference: string) => `import os

import evalog

os.environ["EVALOG_URL"] = ${JSON.stringify(location.origin)}

dataset = evalog.get_dataset(${JSON.stringify(reference)})

# Scores each record's stored outputs with the default scorers.
# To score fresh answers, add predict_fn=your_app; it is called with each record's inputs.
result = evalog.evaluate(data=dataset)
print(result.metrics)
`;

export function EvaluateDialog({ dataset, onClose }: DatasetDialogProps) {
  const version = useUrlState()[0].get("version");
  const snippet = snippetFor(version ? `${dataset.name}@${version}` : dataset.name);
  return (
    <Dialog title="Run an evaluation" size="medium" onClose={onClose}>
      <div className="dialog-body">
        <p className="muted">Run this in a script or a notebook. The run records which version it used.</p>
        <pre className="code" tabIndex={0}>
          {snippet.split(/^(#.*)$/m).map((part, index) => (
            <span key={index} className={index % 2 ? "muted" : undefined}>
              {part}
            </span>
          ))}
        </pre>
      </div>
      <footer>
        <CopyButton label="Copy the snippet" text={snippet}>
          Copy
        </CopyButton>
      </footer>
    </Dialog>
  );
}
