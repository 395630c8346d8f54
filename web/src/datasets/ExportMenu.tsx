import { useState } from "react";
import { type Api, send } from "../api/client";
import { pathOf } from "../api/commits";
import { DownloadMenu } from "../ui/DownloadMenu";
import { count, plural } from "../ui/format";
import { MenuCheck, MenuNote } from "../ui/Menu";

const FORMATS = { xlsx: "Excel", csv: "CSV", tsv: "TSV", jsonl: "JSON Lines", json: "JSON", parquet: "Parquet" };

interface ExportProps {
  dataset: Api["DatasetInfo"];
  version: number;
  /** What the table shows, which the file then follows. `matches` is undefined while they are being counted. */
  view?: { search: string; filter: string; sort: string; matches?: number };
  unsaved?: number;
}

export function ExportMenu({ dataset, version, view, unsaved = 0 }: ExportProps) {
  const { search, filter, sort, matches } = view ?? {};
  const narrowed = Boolean(search || filter);
  // Choosing all the records holds only for the filter that it was chosen under.
  const [allDespite, setAllDespite] = useState<string>();
  const scope = JSON.stringify([search, filter]);
  const follows = narrowed && allDespite !== scope;
  const query = { version, sort, ...(follows && { search, filter }) };
  const request = (format: string) =>
    send("get", "/datasets/{dataset_id}/export", { path: pathOf(dataset), query: { ...query, format } });
  return (
    <DownloadMenu formats={FORMATS} name={`${dataset.name}@${version}${follows ? "-filtered" : ""}`} request={request}>
      {narrowed ? (
        <>
          <MenuCheck stayOpen checked={follows} onSelect={() => setAllDespite(undefined)}>
            {matches === undefined ? "The matching records" : `The ${plural(matches, "matching record")}`}
          </MenuCheck>
          <MenuCheck stayOpen checked={!follows} onSelect={() => setAllDespite(scope)}>
            All {count(dataset.records)}
          </MenuCheck>
        </>
      ) : (
        <MenuNote>All the records of version {version}</MenuNote>
      )}
      {unsaved > 0 && <MenuNote>Without your unsaved edits to {plural(unsaved, "record")}</MenuNote>}
    </DownloadMenu>
  );
}
