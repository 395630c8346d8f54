import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { useRights } from "../access/queries";
import { api } from "../api/client";
import { randomId } from "../api/ids";
import { useExperiment } from "../shell/ExperimentPage";
import { bind, Field } from "../ui/controls";
import { Problem } from "../ui/states";
import { FileUpload, useUpload } from "./FileUpload";
import { ImportForm } from "./ImportForm";

const DEFAULT_NAMESPACE = "main.default";
const NEW_NAMESPACE = "";

function nameProblem(namespace: string, table: string): string | undefined {
  if (namespace && !/^[^.@]+\.[^.@]+$/.test(namespace)) return "Write the schema as catalog.schema, with one dot.";
  if (/[.@]/.test(table)) return "A table name cannot contain “.” or “@”.";
}

export function CreateDatasetDialog(props: {
  onCreated: (id: string) => void;
  onDone?: () => void;
  onClose: () => void;
}) {
  const experiment = useExperiment();
  const namespaces = useQuery({ queryKey: ["namespaces"], queryFn: () => api.get("/namespaces", {}) });
  const [chosen, setPicked] = useState<string>();
  const allowed = namespaces.data ?? [DEFAULT_NAMESPACE];
  const picked = chosen ?? (allowed.includes(DEFAULT_NAMESPACE) ? DEFAULT_NAMESPACE : (allowed[0] ?? NEW_NAMESPACE));
  const [typedNamespace, setTypedNamespace] = useState("");
  const [typedTable, setTypedTable] = useState("");
  const upload = useUpload();
  const [namespace, table] = [picked || typedNamespace.trim(), typedTable.trim()];
  const rights = useRights();
  const patterns = rights.namespacesWith("create").filter((granted) => granted.endsWith("*"));
  const isRefused = typedNamespace.trim() === namespace && namespace && !rights.has("create", { namespace });
  const problem =
    nameProblem(namespace, table) ??
    (isRefused ? `You may create datasets only in ${rights.namespacesWith("create").join(", ")}.` : undefined);

  const create = { name: `${namespace}.${table}`, experiments: [experiment.name] };
  const createEmpty = async () => {
    const dataset = await api.post("/datasets", { body: create });
    props.onCreated(dataset.dataset_id);
    return `Created ${dataset.name}`;
  };

  return (
    <ImportForm
      {...props}
      title="Create dataset"
      submitLabel="Create"
      disabled={!namespace || !table || !!problem}
      upload={upload}
      target={() => ({ dataset_id: `d-${randomId()}`, create })}
      withoutFile={createEmpty}
      onImported={props.onCreated}
    >
      <div className="fields">
        <Field label="Schema">
          <select {...bind(picked, setPicked)}>
            {namespaces.data?.map((each) => (
              <option key={each}>{each}</option>
            ))}
            {patterns.length > 0 && <option value={NEW_NAMESPACE}>New schema…</option>}
          </select>
        </Field>
        {picked === NEW_NAMESPACE && (
          <Field label="New schema">
            <input placeholder="catalog.schema" {...bind(typedNamespace, setTypedNamespace)} />
          </Field>
        )}
        <Field label="Table name">
          <input autoFocus placeholder="golden_questions" {...bind(typedTable, setTypedTable)} />
        </Field>
      </div>
      <p className="muted">
        Full name{" "}
        <output className="mono" aria-label="Full name">{`${namespace || "catalog.schema"}.${table || "…"}`}</output>
      </p>
      <Problem error={problem ? { message: problem } : namespaces.error} />
      <FileUpload upload={upload} prompt="Start from a file (optional)" />
    </ImportForm>
  );
}
