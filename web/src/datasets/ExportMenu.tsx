import { useMutation } from "@tanstack/react-query";
import { Download } from "lucide-react";
import { type Api, send } from "../api/client";
import { pathOf } from "../api/commits";
import { TOAST_ERRORS } from "../api/queries";
import { Button } from "../ui/controls";
import { Menu, MenuItem } from "../ui/Menu";

const FORMATS = { xlsx: "Excel", csv: "CSV", tsv: "TSV", jsonl: "JSON Lines", json: "JSON", parquet: "Parquet" };

export function ExportMenu({ dataset, version }: { dataset: Api["DatasetInfo"]; version: number }) {
  // Fetched rather than linked, because a link cannot carry the token.
  const download = useMutation({
    mutationFn: async (format: string) => {
      const call = { path: pathOf(dataset), query: { version, format } };
      const file = await (await send("get", "/datasets/{dataset_id}/export", call)).blob();
      const href = URL.createObjectURL(file);
      Object.assign(document.createElement("a"), { href, download: `${dataset.name}@${version}.${format}` }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60_000);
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
