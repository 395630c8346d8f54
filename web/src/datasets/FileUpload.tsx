import { keepPreviousData, skipToken, useQuery } from "@tanstack/react-query";
import { FileUp } from "lucide-react";
import { useState } from "react";
import { api, type Api } from "../api/client";
import { randomId } from "../api/ids";
import { IMMUTABLE } from "../api/queries";
import { exact } from "../json/exact";
import { JsonView } from "../json/JsonView";
import { Section } from "../ui/controls";
import { plural } from "../ui/format";
import { Loading, Problem } from "../ui/states";
import { choiceQuery, ColumnMapping, type ColumnChoice } from "./ColumnMapping";
import type { DatasetDialogProps } from "./DetailsDialog";
import { ImportForm } from "./ImportForm";
import { type Decisions, ImportOutcome, ImportSummary } from "./ImportOutcome";

const LARGEST_FILE = 64 * 1024 * 1024;
const PREVIEWED = { inputs: "Inputs", expectations: "Expectations", outputs: "Outputs", tags: "Tags" };

/** A chosen file, its column mapping, and what importing it into this dataset, or else a new one, would do. */
export function useUpload(dataset_id?: string) {
  const [chosen, setChosen] = useState<{ file: File; id: string }>();
  const [choice, setChoice] = useState<ColumnChoice>({});
  const [decisions, setDecisions] = useState<Decisions>({});
  const file = chosen?.file;
  const query = { name: file?.name ?? "", ...choiceQuery(choice), ...decisions };
  const read = async (body: File, signal: AbortSignal) => {
    if (body.size > LARGEST_FILE) throw new Error("This file is over 64 MiB. Compress it with gzip, or split it.");
    return api.post("/files/preview", { query: { ...query, dataset_id }, body, signal });
  };
  const preview = useQuery({
    queryKey: ["file preview", chosen?.id, choice, decisions],
    queryFn: file ? ({ signal }) => read(file, signal) : skipToken,
    placeholderData: Object.keys({ ...choice, ...decisions }).length ? keepPreviousData : undefined,
    ...IMMUTABLE,
  });
  return {
    file,
    preview,
    choice,
    setChoice,
    decisions,
    setDecisions,
    query,
    ready: preview.isSuccess && !preview.isPlaceholderData && !preview.data.problem && !preview.data.outcome?.problem,
    choose: (next: File) => {
      setChosen({ file: next, id: randomId() });
      setChoice({});
      setDecisions({});
    },
    previewAgain: () => setChosen(file && { file, id: randomId() }),
  };
}

export type Upload = ReturnType<typeof useUpload>;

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
  const { data, error, isLoading, isPlaceholderData } = upload.preview;
  return (
    <>
      <label className="dropzone">
        <FileUp />
        <strong className="clip">{upload.file?.name ?? prompt}</strong>
        <span className="hint">Drop or choose a CSV, TSV, Excel, JSON, JSON Lines, Parquet or gzip file</span>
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
      {data?.outcome && (
        <div className="import-outcome" aria-busy={isPlaceholderData}>
          <ImportOutcome outcome={data.outcome} decisions={upload.decisions} onDecide={upload.setDecisions} />
        </div>
      )}
      {data && !data.problem && <RecordsPreview preview={data} />}
      {data?.outcome && <ImportSummary outcome={data.outcome} isStale={isPlaceholderData} />}
    </>
  );
}

export function ImportDialog({ dataset, onClose }: DatasetDialogProps) {
  const { dataset_id } = dataset;
  const upload = useUpload(dataset_id);
  return (
    <ImportForm
      title="Import a file"
      submitLabel="Import"
      upload={upload}
      target={() => ({ dataset_id })}
      onClose={onClose}
    >
      <p className="muted">The file becomes one version. A row with the inputs of an existing record updates it.</p>
      <FileUpload upload={upload} prompt="Choose a file" />
    </ImportForm>
  );
}
