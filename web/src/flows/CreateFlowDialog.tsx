import { useRef, useState } from "react";
import { useNavigate } from "react-router";
import { api, type Api } from "../api/client";
import { useExperiment } from "../shell/ExperimentPage";
import { flowUrl } from "../shell/links";
import { bind, Field } from "../ui/controls";
import { FormDialog } from "../ui/Dialog";
import { type Flow, shortName } from "./queries";

const MOST_BYTES = 40 * 2 ** 20;
// The server leaves these out too, but they can be far too large to send.
const BULKY = /(^|\/)(\.git|\.?venv|node_modules|__pycache__)\//;

const base64Of = (file: File) =>
  new Promise<string>((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve((reader.result as string).split(",")[1] ?? "");
    reader.onerror = () => reject(new Error(`The file ${file.name} cannot be read.`));
    reader.readAsDataURL(file);
  });

async function uploadOf(chosen: File[]): Promise<Partial<Api["NewFlow"]>> {
  const files = chosen.filter((file) => !BULKY.test(file.webkitRelativePath));
  if (files.reduce((sum, file) => sum + file.size, 0) > MOST_BYTES) throw new Error("A flow holds at most 32 MiB.");
  if (files[0] && !files[0].webkitRelativePath) return { archive: await base64Of(files[0]) };
  const entries = await Promise.all(
    files.map(async (file) => [file.webkitRelativePath, await base64Of(file)] as const),
  );
  return { content: { binary: Object.fromEntries(entries) } };
}

/** Makes a flow from the template, as a clone of `source`, or from an upload; then opens it. */
export function CreateFlowDialog({
  source,
  upload,
  onClose,
}: {
  source?: Flow;
  upload?: boolean;
  onClose: () => void;
}) {
  const experiment = useExperiment();
  const navigate = useNavigate();
  const [name, setName] = useState(source ? `${shortName(source)}_copy` : "");
  const [files, setFiles] = useState<File[]>([]);
  const created = useRef("");
  const inputs = useRef<HTMLDivElement>(null);
  const choose = ({ target }: { target: HTMLInputElement }) => {
    const chosen = [...(target.files ?? [])];
    for (const other of inputs.current?.querySelectorAll("input") ?? []) if (other !== target) other.value = "";
    setFiles(chosen);
    setName(name || chosen[0]?.webkitRelativePath.split("/")[0] || chosen[0]?.name.replace(/\.zip$/i, "") || "");
  };
  const create = async () => {
    const origin = upload ? await uploadOf(files) : { source: source?.flow_id };
    created.current = (await api.post("/flows", { body: { ...origin, name: name.trim() } })).flow_id;
  };
  const verb = upload ? "Upload" : source ? "Clone" : "Create";
  return (
    <FormDialog
      title={`${verb} ${source?.name ?? "a flow"}`}
      submitLabel={verb}
      disabled={upload && files.length === 0}
      onSubmit={create}
      onDone={() => void navigate(flowUrl(experiment, created.current), { replace: true })}
      onClose={onClose}
    >
      {upload && (
        <div ref={inputs} className="stack flow-upload">
          <Field label="Folder">
            <input type="file" {...{ webkitdirectory: "" }} onChange={choose} />
          </Field>
          <Field label="Or a zip archive" hint="It needs a flow.dag.yaml. Its .env files and caches are not kept.">
            <input type="file" accept=".zip" onChange={choose} />
          </Field>
        </div>
      )}
      <Field label="Name" hint="The flow is private until you share it.">
        <input autoFocus={!upload} required placeholder="answer_quality" {...bind(name, setName)} />
      </Field>
      {!upload && !source && (
        <p className="muted">
          It starts with a node that scores each line and one that sums the scores up as a metric.
        </p>
      )}
    </FormDialog>
  );
}
