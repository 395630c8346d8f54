import { keepPreviousData, skipToken, useQuery } from "@tanstack/react-query";
import { FileUp } from "lucide-react";
import { useState } from "react";
import { api, type Api } from "../api/client";
import { describeCommit, settled } from "../api/commits";
import { randomId } from "../api/ids";
import { IMMUTABLE } from "../api/queries";
import { exact } from "../json/exact";
import { JsonView } from "../json/JsonView";
import { Section } from "../ui/controls";
import { FormDialog } from "../ui/Dialog";
import { plural } from "../ui/format";
import { Loading, Problem } from "../ui/states";
import { choiceQuery, ColumnMapping, type ColumnChoice } from "./ColumnMapping";
import type { DatasetDialogProps } from "./DetailsDialog";

const LARGEST_FILE = 64 * 1024 * 1024;
const PREVIEWED = { inputs: "Inputs", expectations: "Expectations", outputs: "Outputs", tags: "Tags" };

/** A chosen file, its column mapping and the server's reading of it. */
export function useUpload() {
  const [chosen, setChosen] = useState<{ file: File; id: string }>();
  const [choice, setChoice] = useState<ColumnChoice>({});
  const file = chosen?.file;
  const query = { name: file?.name ?? "", ...choiceQuery(choice) };
  const read = async (body: File, signal: AbortSignal) => {
    if (body.size > LARGEST_FILE) throw new Error("This file is over 64 MiB. Import it with: evalog dataset import");
    return api.post("/files/preview", { query, body, signal });
  };
  const preview = useQuery({
    queryKey: ["file preview", chosen?.id, choice],
    queryFn: file ? ({ signal }) => read(file, signal) : skipToken,
    placeholderData: Object.keys(choice).length ? keepPreviousData : undefined,
    ...IMMUTABLE,
  });
  return {
    file,
    preview,
    choice,
    setChoice,
    ready: preview.isSuccess && !preview.isPlaceholderData && !preview.data.problem,
    choose: (next: File) => {
      setChosen({ file: next, id: randomId() });
      setChoice({});
    },
    importInto: (dataset_id: string) =>
      settled(dataset_id, api.post("/datasets/{dataset_id}/import", { path: { dataset_id }, query, body: file })),
  };
}

type Upload = ReturnType<typeof useUpload>;

function RecordsPreview({ preview: { records = [], total = 0 } }: { preview: Api["FilePreview"] }) {
  const fields = Object.entries(PREVIEWED).filter(([field]) => records.some((record) => field in record));
  return (
    <Section title={`Preview: ${records.length} of ${plural(total, "row")}`}>
      <table className="table boxed">
        <thead>
          <tr>
            {fields.map(([field, title]) => (
              <th key={field}>{title}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {records.map((record, index) => (
            <tr key={index}>
              {fields.map(([field]) => (
                <td key={field}>
                  <JsonView json={exact(record, field)} brief />
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </Section>
  );
}

export function FileUpload({ upload, prompt }: { upload: Upload; prompt: string }) {
  const { data, error, isLoading } = upload.preview;
  return (
    <>
      <label className="dropzone">
        <FileUp />
        <strong className="clip">{upload.file?.name ?? prompt}</strong>
        <span className="hint">Drop or choose a CSV, TSV, Excel, JSON, JSON Lines or Parquet file</span>
        <input
          type="file"
          aria-label="File"
          onChange={({ target }) => target.files?.[0] && upload.choose(target.files[0])}
          // Forgetting the last pick lets a corrected file of the same name be chosen again.
          onClick={({ currentTarget }) => (currentTarget.value = "")}
        />
      </label>
      {isLoading && <Loading />}
      {data && <ColumnMapping preview={data} choice={upload.choice} onChange={upload.setChoice} />}
      <Problem error={data?.problem ? { message: data.problem } : error} />
      {data && !data.problem && <RecordsPreview preview={data} />}
    </>
  );
}

export function ImportDialog({ dataset, onClose }: DatasetDialogProps) {
  const upload = useUpload();
  return (
    <FormDialog
      title="Import a file"
      size="medium"
      submitLabel="Import"
      disabled={!upload.ready}
      onSubmit={async () => describeCommit(await upload.importInto(dataset.dataset_id))}
      onClose={onClose}
    >
      <p className="muted">The file becomes one version. A row with the inputs of an existing record updates it.</p>
      <FileUpload upload={upload} prompt="Choose a file" />
    </FormDialog>
  );
}
