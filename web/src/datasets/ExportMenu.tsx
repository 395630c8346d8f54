import { type Api, send } from "../api/client";
import { pathOf } from "../api/commits";
import { DownloadMenu } from "../ui/DownloadMenu";

const FORMATS = { xlsx: "Excel", csv: "CSV", tsv: "TSV", jsonl: "JSON Lines", json: "JSON", parquet: "Parquet" };

export function ExportMenu({ dataset, version }: { dataset: Api["DatasetInfo"]; version: number }) {
  const request = (format: string) =>
    send("get", "/datasets/{dataset_id}/export", { path: pathOf(dataset), query: { version, format } });
  return <DownloadMenu formats={FORMATS} name={`${dataset.name}@${version}`} request={request} />;
}
