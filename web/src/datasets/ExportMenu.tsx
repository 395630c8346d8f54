import { useMutation } from "@tanstack/react-query";
import { Download } from "lucide-react";
import { type Api, send } from "../api/client";
import { pathOf } from "../api/commits";
import { saveAs } from "../api/download";
import { TOAST_ERRORS } from "../api/queries";
import { Button } from "../ui/controls";
import { Menu, MenuItem } from "../ui/Menu";

const FORMATS = { xlsx: "Excel", csv: "CSV", tsv: "TSV", jsonl: "JSON Lines", json: "JSON", parquet: "Parquet" };

export function ExportMenu({ dataset, version }: { dataset: Api["DatasetInfo"]; version: number }) {
  const download = useMutation({
    mutationFn: (format: string) => {
      const call = { path: pathOf(dataset), query: { version, format } };
      return saveAs(send("get", "/datasets/{dataset_id}/export", call), `${dataset.name}@${version}.${format}`);
    },
    ...TOAST_ERRORS,
  });
  const trigger = (
    <Button variant="quiet" icon={Download} aria-busy={download.isPending}>
      {download.isPending ? "Exporting…" : "Export"}
    </Button>
  );
  return (
    <Menu trigger={trigger}>
      {Object.entries(FORMATS).map(([format, title]) => (
        <MenuItem key={format} onSelect={() => download.mutate(format)}>
          {title}
        </MenuItem>
      ))}
    </Menu>
  );
}
