import { useMutation } from "@tanstack/react-query";
import { Download } from "lucide-react";
import type { ReactNode } from "react";
import { saveAs } from "../api/download";
import { TOAST_ERRORS } from "../api/queries";
import { Button } from "./controls";
import { Menu, MenuItem } from "./Menu";

interface DownloadProps {
  /** Titles, by extension. */
  formats: Record<string, string>;
  /** The file's name, without its extension. */
  name: string;
  request: (format: string) => Promise<Response>;
  /** Goes above the formats, to say or choose what the file holds. */
  children?: ReactNode;
}

export function DownloadMenu({ formats, name, request, children }: DownloadProps) {
  const download = useMutation({
    mutationFn: (format: string) => saveAs(request(format), `${name}.${format}`),
    ...TOAST_ERRORS,
  });
  const trigger = (
    <Button variant="quiet" icon={Download} aria-busy={download.isPending}>
      {download.isPending ? "Exporting…" : "Export"}
    </Button>
  );
  return (
    <Menu trigger={trigger}>
      {children && <div className="menu-head">{children}</div>}
      {Object.entries(formats).map(([format, title]) => (
        <MenuItem key={format} onSelect={() => download.mutate(format)}>
          {title}
        </MenuItem>
      ))}
    </Menu>
  );
}
